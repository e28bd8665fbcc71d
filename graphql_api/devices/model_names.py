"""One model of device, however a source spells it."""

import re

NVIDIA = "nvidia"

_VENDORS = (NVIDIA, "amd", "intel", "xilinx")
_MIG = "mig"
# Sources disagree on whether these are part of a model's name.
_FILLER = (*_VENDORS, "tesla", "shared")
_DETAIL = re.compile(r"pcie|sxm[0-9]*|oam|hbm[0-9]*e?|[0-9]+gb")
# With one of these, it is another model, and not a fuller name for the same.
_VARIANTS = frozenset(("ti", "super", "ada", _MIG))
_TESLA_MODELS = re.compile(r"[km][0-9]{1,2}[a-z]?|p(4|6|40|100)|v100s?|t4")


def model_class(model: str, vendor: str = NVIDIA) -> str | None:
    """`nvidia.tesla.k80` for both "Tesla-K80" and "nvidia-tesla-k80"."""
    tokens = _tokens(model)
    vendor = next((token for token in tokens if token in _VENDORS), vendor)
    # What follows "MIG" is a slice's size, which is no detail.
    end = tokens.index(_MIG) if _MIG in tokens else len(tokens)
    kept = [t for t in tokens[:end] if t not in (*_FILLER, vendor) and not _DETAIL.fullmatch(t)]
    if not kept:
        return None
    brand = ["tesla"] if vendor == NVIDIA and _TESLA_MODELS.fullmatch(kept[0]) else []
    return ".".join([vendor, *brand, *kept, *(t for t in tokens[end:] if t not in _FILLER)])


def names_model(wanted: str, model: str) -> bool:
    """Whether each word of `wanted` is a whole word of `model`: an A10 is no A100 or A10G."""
    asked, has = (set(_tokens(text)).difference(_FILLER) for text in (wanted, model))
    return bool(asked) and asked <= has and asked & _VARIANTS == has & _VARIANTS


def vendor_of(resource: str) -> str:
    """ "nvidia" for nvidia.com/gpu, "intel" for gpu.intel.com/xe, and "rdma" for rdma/hca."""
    return "".join(_tokens(resource.partition("/")[0].split(".")[-2:][0]))


def is_mig_slice(model: str | None) -> bool:
    return _MIG in _tokens(model or "")


def _tokens(text: str) -> list[str]:
    return re.findall("[a-z0-9]+", text.lower())
