import PIL.Image
import pytest
from support.training.chest_data import REPORTS, TAGS, draw_chest


@pytest.fixture(scope="session")
def chest_table(tmp_path_factory, chest_pixels):
    """40 training, 8 validation and 6 test studies, half of them with an effusion, and one broken file."""
    directory = tmp_path_factory.mktemp("data")
    rows = ["path,split,view,report,tags"]
    for number in range(54):
        PIL.Image.fromarray(draw_chest(chest_pixels, number)).save(directory / f"{number}.png")
        split = "train" if number < 40 else "val" if number < 48 else "test"
        rows.append(f"{number}.png,{split},PA,{REPORTS[number % 2]},{TAGS[number % 2]}")
    (directory / "broken.png").write_text("not an image")
    rows += ["broken.png,train,PA,Clear lungs.,normal"]
    (directory / "data.csv").write_text("\n".join(rows))
    return directory / "data.csv"
