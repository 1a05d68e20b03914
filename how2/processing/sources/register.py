"""What `fetch` last set out to get. `status` and `verify` read it without looking at any source."""

from pathlib import Path

import msgspec

from how2.common.errors import How2Error
from how2.common.files import write_bytes
from how2.workdir.folder import Workdir


class Register(msgspec.Struct):
    # In the manifests' order.
    wanted: list[str] = []
    # The id that each source's key was given.
    ids: dict[str, str] = {}
    # The split of each official video that --limit or --ids left out.
    passed_over: dict[str, str] = {}


def read_register(workdir: Workdir) -> Register:
    path = register_path(workdir)
    try:
        return msgspec.json.decode(path.read_bytes(), type=Register) if path.exists() else Register()
    except msgspec.DecodeError as error:
        raise How2Error(f"{path} is damaged ({error}). Delete it, and videos get their ids anew.") from error


def write_register(workdir: Workdir, register: Register) -> None:
    write_bytes(register_path(workdir), msgspec.json.encode(register))


def register_path(workdir: Workdir) -> Path:
    return workdir.state / "register.json"
