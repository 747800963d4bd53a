"""Chooses what `doctor` tries on a phone."""

from pathlib import Path

from droidai.delegates import armnn, neuron
from droidai.delegates.base import Request
from droidai.delegates.requests import Wish
from droidai.judge.doctor import DTYPES, model_name
from droidai.model.samples import tiny_model
from droidai.records.levels import FIRST_API_WITH_DEVICES
from droidai.records.phone import Phone
from droidai.toolchain.shelf import Shelf


def write_tiny_models(folder: Path) -> list[Path]:
    for dtype in DTYPES:
        (folder / model_name(dtype)).write_bytes(tiny_model(dtype))
    return [folder / model_name(dtype) for dtype in DTYPES]


def accelerators_of(phone: Phone, sdk: Shelf) -> list[Wish]:
    named = phone.nnapi_drivers if phone.api_level >= FIRST_API_WITH_DEVICES else ()
    requests = [Request(f"nnapi:{name}", "nnapi", name) for name in named] or [Request("nnapi", "nnapi")]
    if phone.soc_vendor == "qualcomm":
        requests += [Request("qnn", "qnn"), Request("qnn:gpu", "qnn", "gpu")]
    for family, library in (("neuron", neuron.LIBRARY), ("armnn", armnn.LIBRARY)):
        if library in sdk.names():
            requests.append(Request(family, family))
    requests.append(Request("gpu", "gpu"))
    return [Wish(request.text, (request,)) for request in requests]
