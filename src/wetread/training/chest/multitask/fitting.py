"""Train a multitask chest network, directly or by distilling teachers."""

from wetread.networks.encoders import load_pretrained_encoder
from wetread.networks.heads.multitask import MultitaskNetwork
from wetread.recipes.multitask_settings import TeacherSettings
from wetread.recipes.recipe import Recipe
from wetread.training.chest.multitask.distillation import (
    DistillationTask,
    TeacherOutputs,
    combine_teacher_outputs,
    predict_teacher_outputs,
)
from wetread.training.chest.multitask.task import MultitaskTask
from wetread.training.chest.multitask.training_set import MultitaskTrainingSet
from wetread.training.engine.loop import fit
from wetread.training.engine.run import TrainingRun

STUDENT = "student"


def create_networks(run: TrainingRun, label_count: int) -> dict[str, MultitaskNetwork]:
    """Return the teachers that the recipe uses, by name, and the network to export under `STUDENT`.

    Raises:
        InputError: If an encoder's pretrained weights cannot be loaded.
    """
    networks = {}
    for name, settings in _list_stages(run.recipe).items():
        run.set_seed(name)
        networks[name] = MultitaskNetwork(load_pretrained_encoder(settings.encoder), label_count)
    return networks


def fit_networks(
    run: TrainingRun, networks: dict[str, MultitaskNetwork], training_set: MultitaskTrainingSet
) -> MultitaskNetwork:
    """Train each teacher in turn, and then the student.

    Args:
        run: The training run. A stage that has a checkpoint in it is resumed.
        networks: The result of `create_networks`. The teachers are removed, to free their memory.
        training_set: The images and targets, on the run's device.

    Returns:
        The trained student.
    """
    recipe, student = run.recipe, networks.pop(STUDENT)
    lesion_rate = recipe.multitask.synthetic_lesions
    teacher_outputs: list[TeacherOutputs] = []
    for name in list(networks):
        teacher, settings = networks.pop(name), recipe.multitask.teachers[name]
        size = settings.encoder.size
        fit(run, MultitaskTask(f"teacher {name}", teacher, settings, training_set, [size], lesion_rate))
        teacher_outputs.append(predict_teacher_outputs(run, teacher, training_set, size))

    if teacher_outputs:
        fit(run, DistillationTask(student, recipe, training_set, combine_teacher_outputs(teacher_outputs)))
    else:
        sizes = recipe.multitask.training_sizes or [recipe.encoder.size]
        fit(run, MultitaskTask(STUDENT, student, recipe, training_set, sizes, lesion_rate))
    return student


def _list_stages(recipe: Recipe) -> dict[str, Recipe | TeacherSettings]:
    teachers = recipe.multitask.teachers if recipe.multitask.distill else {}
    return {**teachers, STUDENT: recipe}
