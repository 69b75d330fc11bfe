"""Telling a model's format from its content."""

import re
import zipfile
from pathlib import Path
from typing import Literal

from nnconv.archives import open_archive
from nnconv.errors import FileError
from nnconv.files import reading
from nnconv.pickles import is_pickle

Format = Literal["convnet", "nnabla", "console", "onnx"]
"""The name of the package under `nnconv.importers` that reads it."""

_NNABLA_MEMBERS = (".nntxt", ".prototxt", ".protobuf", ".h5", "nnp_version.txt")
_RUN_FILES = ("network.ini", "results*.nnp", "*.nntxt", "*/network.ini")
_CONSOLE = re.compile(
    rb"^[ \t]*(\[[^\]\n]*Network_Global\s*\]|SDeepEngineType\s*=|NumLayer\s*=|Property_\d+_Name\s*=)", re.M | re.I
)
_NNABLA_TEXT = re.compile(
    rb"^[ \t]*(network|executor|global_config|training_config|parameter|dataset)\s*(:\s*)?[{<]", re.M | re.I
)
_CONVNET_TEXT = re.compile(rb"^[ \t]*\[[^\n]+\]", re.M)


def identify(path: Path) -> Format:
    with reading(path):
        if path.is_dir():
            return "console" if any(any(path.glob(pattern)) for pattern in _RUN_FILES) else "convnet"
        with path.open("rb") as stream:
            head = stream.read(2**18)
        if head.startswith(b"PK"):
            return _identify_archive(path)
    if is_pickle(path):
        return "convnet"
    if head.startswith(b"\x89HDF"):
        raise FileError(f"{path} holds weights but no network; give the network as the source and this as --weights")
    if re.match(rb"\x08[\x01-\x7f][\x12\x1a\x22\x28\x32\x3a\x42]", head):  # ir_version, then another ModelProto field
        return "onnx"
    # The keywords are ASCII in every encoding that is read, once UTF-16's zero bytes and the BOM are gone.
    text = head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe").replace(b"\r", b"\n")
    is_binary = re.search(rb"[\x01-\x08]", text[:16]) or head.startswith((b"\xa2\x06", b"\xc2\x0c"))
    if not is_binary or head.startswith((b"\xff\xfe", b"\xfe\xff")):
        if _CONSOLE.search(text):
            return "console"
        if _NNABLA_TEXT.search(text):
            return "nnabla"
        if _CONVNET_TEXT.search(text):
            return "convnet"
    if head.startswith((b"\x0a\x03", b"\x12", b"\x52", b"\xa2\x06", b"\xc2\x0c")):  # a field of NNabla's top message
        return "nnabla"
    if not head.strip():
        raise FileError(f"{path} is empty")
    raise FileError(f"{path} is not a cuda-convnet, NNabla, Neural Network Console or ONNX model")


def _identify_archive(path: Path) -> Format:
    try:
        with open_archive(path) as archive:
            names = archive.namelist()
    except (zipfile.BadZipFile, ValueError, NotImplementedError) as error:
        raise FileError(f"{path} is a truncated or damaged ZIP archive: {error}") from error
    if any(name.lower().endswith(_NNABLA_MEMBERS) for name in names):
        return "nnabla"
    if "data" in names:
        return "convnet"
    raise FileError(f"{path} is a ZIP archive, but neither an .nnp nor a cuda-convnet checkpoint")
