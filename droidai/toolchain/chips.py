"""The SoCs that models can be compiled for."""

from dataclasses import dataclass

from droidai.records.artifact import GOOGLE, MEDIATEK, QUALCOMM
from droidai.toolchain.hexagon import QNN_IDS, hexagon_version

# As LiteRT's plugins list them.
_MEDIATEK = "6853 6877 6878 6879 6886 6893 6895 6897 6983 6985 6989 6991 6993 8171 8188 8189"
_QUALCOMM_SPELLINGS = {
    "SC8380": "SC8380XP",
    "SC8480": "SC8480XP",
    "SXR1230": "SXR1230P",
    "SXR2230": "SXR2230P",
    "SXR2330": "SXR2330P",
    "SAR2230": "SAR2230P",
}


@dataclass(frozen=True)
class Chip:
    soc: str
    maker: str
    plugin_name: str
    hexagon: int | None = None
    qnn_id: int | None = None


CHIPS = {
    chip.soc: chip
    for chip in (
        *(
            Chip(soc, QUALCOMM, _QUALCOMM_SPELLINGS.get(soc, soc), hexagon_version(soc, None), number)
            for soc, number in QNN_IDS.items()
        ),
        *(Chip(f"MT{number}", MEDIATEK, f"mt{number}") for number in _MEDIATEK.split()),
        *(Chip(f"TENSOR_G{number}", GOOGLE, f"Tensor_G{number}") for number in range(3, 7)),
    )
}


def plain_soc(soc: str) -> str:
    """A phone says Tensor G5 where a plugin says Tensor_G5."""
    name = soc.strip().upper().replace(" ", "_")
    return next((plain for plain, spelled in _QUALCOMM_SPELLINGS.items() if spelled == name), name)
