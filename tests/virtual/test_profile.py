import pytest

from droidai.records.errors import UsageError
from droidai.virtual.profile import load_profile

TEXT = 'soc = "MT6893"\n\n[nnapi]\ndriver = "mtk-neuron"\nfeature_level = 28\n'


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_as_windows_saves_it(save, encoding):
    windows = save(TEXT.replace("\n", "\r\n").encode(encoding), "windows.toml")

    assert load_profile(str(windows)) == load_profile(str(save(TEXT)))


@pytest.mark.parametrize(
    ("text", "told"),
    [
        (TEXT + "feature_levl = 1\n", "no key nnapi.feature_levl. Did you mean feature_level?"),
        (TEXT + "[gup]\n", "Did you mean gpu?"),
        (TEXT + 'refuse_ops = ["MAXPOOL_2D"]\n', "Did you mean MAX_POOL_2D?"),
        (TEXT + 'fault = "crashes"\n', "Did you mean crash?"),
        (TEXT + 'fault = "wrong_op:prelu"\n', "Did you mean PRELU?"),
        (TEXT + "delay_ms = -1\n", "nnapi.delay_ms"),
        (TEXT.replace("28", "32"), "nnapi.feature_level"),
        (TEXT.replace('"MT6893"', '"a\\nb"'), "soc cannot be"),
        ("[nnapi\n", "line 1"),
        ("\n", "lacks the key soc"),
        ("format = 2\nnew = 1\n", "Upgrade droidai"),
    ],
)
def test_mistakes_name_the_file_and_the_key(save, text, told):
    with pytest.raises(UsageError) as raised:
        load_profile(str(save(text, "mine.toml")))

    assert "mine.toml" in raised.value.message
    assert told in str(raised.value)


def test_a_misspelt_built_in():
    with pytest.raises(UsageError, match="Did you mean snapdragon"):
        load_profile("snapdraggon")
