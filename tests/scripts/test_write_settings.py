import write_settings

from skeljax.presets import all_settings


def test_the_reference_is_current_and_whole():
    page = write_settings.PAGE.read_text("utf-8")
    assert page == write_settings.page(), "Run python scripts/write_settings.py"
    absent = {key.partition(".")[0] for key in all_settings() if f"| `{key}` |" not in page}
    assert absent == {"head", "tuning"}  # They are columns of the schedule's table.
