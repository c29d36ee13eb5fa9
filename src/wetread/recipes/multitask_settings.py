"""The recipe section of a multitask chest model."""

from pydantic import Field, NonNegativeInt, PositiveInt

from wetread.recipes.settings import ConfigSection, EncoderSettings, ScheduleSettings, UnitFraction


class TeacherSettings(ScheduleSettings):
    """A larger network that is trained first, and then distilled into the recipe's encoder."""

    encoder: EncoderSettings = Field(description="The teacher's encoder.")


class MultitaskSettings(ConfigSection):
    """How a model with `head.kind = "multitask"` is trained."""

    teachers: dict[str, TeacherSettings] = Field(default_factory=dict, description="The teachers, by name.")
    distill: bool = Field(default=True, description="False skips the teachers, which are too slow for a CPU.")
    training_sizes: list[PositiveInt] = Field(
        default_factory=list,
        description="Input sizes, of which each training batch takes one. Empty means `encoder.size` alone.",
    )
    synthetic_lesions: UnitFraction = Field(
        default=0.0, description="The fraction of training samples that receive a synthetic nodule or mass."
    )
    min_validation_studies: NonNegativeInt = Field(
        default=800,
        description="Up to a fifth of a data set's training patients are held out, until its validation "
        "split has this many studies. Curves and thresholds are fitted to the held-out studies.",
    )
