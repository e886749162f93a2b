"""The caching of NFS clients as nfs(5) describes it, with time-outs that never end. Each thread is a machine.

A client remembers that a name was missing, and what a folder listed, until it changes that folder itself.
Opening a file that it can see gives the current content.
"""

import errno
import threading
from pathlib import Path


class _Client(threading.local):
    def __init__(self):
        self.missing, self.listed = set(), {}

    def changes(self, folder):
        self.missing = {path for path in self.missing if path.parent != folder}
        self.listed = {key: names for key, names in self.listed.items() if key[0] != folder}


def mount(root, monkeypatch):
    """From now on, `pathlib` treats all that is under `root` as lying on a server."""
    client, exists = _Client(), Path.exists

    def hidden(path):
        if root not in path.parents:
            return False
        if not any(part in client.missing for part in (path, *path.parents)) and not exists(path):
            client.missing.add(path)
        return any(part in client.missing for part in (path, *path.parents))

    def looking(method):
        return lambda path, **options: not hidden(path) and method(path, **options)

    def changing(method):
        def change(path, *arguments, **options):
            done = method(path, *arguments, **options)
            client.changes(path.parent)
            return done

        return change

    def listing(method):
        def names(path, *pattern):
            if root not in (path, *path.parents):
                return method(path, *pattern)
            return iter(client.listed.setdefault((path, pattern), list(method(path, *pattern))))

        return names

    def opening(method):
        def open_(path, mode="r", *arguments, **options):
            if mode.startswith("r") and hidden(path):
                raise FileNotFoundError(errno.ENOENT, "No such file or directory", str(path))
            if not exists(path):
                client.changes(path.parent)
            return method(path, mode, *arguments, **options)

        return open_

    wrappers = {looking: ("exists", "is_dir", "is_file"), listing: ("glob", "iterdir"), opening: ("open",)}
    for wrapper, names in (wrappers | {changing: ("rename", "replace", "mkdir", "touch", "unlink")}).items():
        for name in names:
            monkeypatch.setattr(Path, name, wrapper(getattr(Path, name)))
