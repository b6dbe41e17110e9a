"""What `--out` and `--resume` mean in every long command."""

import os
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ...core import InputError
from ...core.checkpoint import require_stages
from ...core.distributed import process_group
from ...core.saving import is_stream, remove_partials, require_file


@contextmanager
def resumable(out: Path, resume: bool, stages: Collection[str]) -> Iterator[Path | None]:
    """Gives the checkpoint's path, and deletes that file once the block has written `out`.

    A device or a pipe has no checkpoint beside it.

    Args:
        stages: those that this job may keep in its checkpoint.
    """

    def claim() -> Path | None:
        require_file(out)
        if is_stream(out):
            return None
        path = checkpoint_beside(out)
        held.enter_context(_sole_writer(path.with_suffix("")))
        if path.exists() and not resume:
            raise InputError("is an unfinished run. Go on with --resume, or delete it.", path)
        require_stages(path, stages)
        return path

    with ExitStack() as held:
        checkpoint = process_group().from_main(claim)
        try:
            yield checkpoint
        except BaseException as error:
            is_its_fault = isinstance(error, InputError) and str(checkpoint) in str(error)
            if process_group().is_main and checkpoint and checkpoint.exists() and not is_its_fault:
                error.add_note(f"The work so far is in {checkpoint}. Add --resume to go on.")
            raise
        if process_group().is_main and checkpoint:
            checkpoint.unlink(missing_ok=True)
            remove_partials(checkpoint)
            remove_partials(out)


def checkpoint_beside(out: Path) -> Path:
    return Path(f"{os.path.realpath(out) if out.is_symlink() else out}.checkpoint")


@contextmanager
def _sole_writer(out: Path) -> Iterator[None]:
    from filelock import FileLock, Timeout

    path = out.with_name(f".{out.name}.lock")
    lock = FileLock(path, timeout=0, fallback_to_soft=False)
    try:
        lock.acquire()
    except Timeout as error:
        raise InputError("is being written by another run", out) from error
    except (NotImplementedError, OSError):
        pass  # some clusters' file systems have no locks
    try:
        yield
    finally:
        with suppress(OSError):
            path.unlink()
        lock.release()
