from tools import reference


def test_the_module_reference_is_current():
    assert reference.PAGE.read_text(encoding="utf-8") == reference.page(), "run `python -m tools.reference`"
