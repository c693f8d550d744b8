"""Covers a folder with a view of itself that, like APFS, ignores case and Unicode
normalisation in names, and keeps each name as it was written."""

import os
import sys
import threading
import unicodedata
from functools import lru_cache

from fusepy import FUSE, Operations

UTIME_NOW = (1 << 30) - 1
UTIME_OMIT = (1 << 30) - 2


@lru_cache(maxsize=None)
def folded(name):
    return unicodedata.normalize("NFD", name.casefold())


def stored(path):
    """The path in the covered folder, which is this process's working folder."""
    if os.path.lexists("." + path):
        return "." + path
    above, name = os.path.split(path)
    folder = stored(above)
    twins = (entry for entry in os.listdir(folder) if folded(entry) == folded(name))
    return os.path.join(folder, next(twins, name))


def on_stored(call):
    return lambda self, path, *args: call(stored(path), *args)


class View(Operations):
    use_ns = True
    flag_utime_omit_ok = 1
    getxattr = listxattr = setxattr = removexattr = ioctl = None

    chmod = on_stored(os.chmod)
    chown = on_stored(os.lchown)
    mkdir = on_stored(os.mkdir)
    mknod = on_stored(os.mknod)
    open = on_stored(os.open)
    readlink = on_stored(os.readlink)
    rmdir = on_stored(os.rmdir)
    unlink = on_stored(os.unlink)

    def init(self, path):
        print("mounted", flush=True)

    def getattr(self, path, handle=None):
        stats = os.fstat(handle) if handle else os.lstat(stored(path))
        plain = ("st_mode", "st_ino", "st_nlink", "st_uid", "st_gid", "st_size", "st_blocks")
        times = ("st_atime", "st_mtime", "st_ctime")
        return {
            **{field: getattr(stats, field) for field in plain},
            **{field: getattr(stats, field + "_ns") for field in times},
        }

    def statfs(self, path):
        stats = os.statvfs(".")
        return {field: getattr(stats, field) for field in dir(stats) if field.startswith("f_")}

    def readdir(self, path, handle):
        yield from (".", "..")
        for entry in os.scandir(stored(path)):
            mode = entry.stat(follow_symlinks=False).st_mode
            yield entry.name, {"st_ino": entry.inode(), "st_mode": mode}, 0

    def create(self, path, mode):
        return os.open(stored(path), os.O_RDWR | os.O_CREAT, mode)

    def read(self, path, size, offset, handle):
        return os.pread(handle, size, offset)

    def write(self, path, data, offset, handle):
        return os.pwrite(handle, data, offset)

    def truncate(self, path, length, handle=None):
        os.truncate(handle or stored(path), length)

    def release(self, path, handle):
        os.close(handle)

    def link(self, path, source):
        os.link(stored(source), stored(path), follow_symlinks=False)

    def symlink(self, path, target):
        os.symlink(target, stored(path))

    def rename(self, old, new):
        source, target = stored(old), stored(new)
        if source == target:
            target = os.path.join(os.path.dirname(target), os.path.basename(new))
        os.rename(source, target)

    def utimens(self, path, times):
        file = stored(path)
        before = os.lstat(file)
        os.utime(file, follow_symlinks=False)
        now = os.lstat(file).st_mtime_ns
        wanted = tuple(
            {UTIME_NOW: now, UTIME_OMIT: old}.get(time, time)
            for time, old in zip(times, (before.st_atime_ns, before.st_mtime_ns))
        )
        os.utime(file, ns=wanted, follow_symlinks=False)


def exit_with_parent():
    sys.stdin.read()
    os._exit(0)


os.chdir(sys.argv[1])
os.umask(0)
threading.Thread(target=exit_with_parent, daemon=True).start()
# The kernel takes each spelling for a file of its own, so it must remember nothing.
FUSE(
    View(),
    sys.argv[1],
    foreground=True,
    nothreads=True,
    nonempty=True,
    allow_other=True,
    use_ino=True,
    hard_remove=True,
    big_writes=True,
    entry_timeout=0,
    attr_timeout=0,
)
