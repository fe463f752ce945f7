"""The process-wide store of systems and preconditioners, under one memory budget."""

import threading
import weakref
from collections import OrderedDict, deque
from collections.abc import Hashable, Iterable, Sequence
from itertools import count, islice
from typing import Any

from adjointfem.linalg.accounting import active_memory_limit

# Entries that differ only in scalars never die with an array, so few are kept at first. Each
# one that is asked for again after it was dropped makes room for one more.
_FIRST_CAPACITY = 4
_MOST_GHOSTS = 4096


class Entry:
    """A place in the cache. ``value`` is None while it is empty."""

    __slots__ = ("group", "label", "last_use", "parts", "previous_use", "value")

    def __init__(self, group: tuple[int, ...], label: Hashable) -> None:
        self.group = group
        self.label = label
        self.value: Any = None
        self.parts: Sequence[Any] = ()
        self.last_use = 0
        self.previous_use: int | None = None


class _Group:
    """The entries that depend on the same objects, and when dropped ones were last used."""

    __slots__ = ("capacity", "entries", "ghosts", "watchers")

    def __init__(self, watchers: list[weakref.ref]) -> None:
        self.watchers = watchers
        self.entries: dict[Hashable, Entry] = {}
        self.ghosts: dict[int, int] = {}
        self.capacity = _FIRST_CAPACITY


class Cache:
    """Values keyed by the identity of some objects and by a label. They die with the objects.

    The least recently used entry goes first, except in a sweep longer than the cache, where that
    would drop each entry just before its turn.
    """

    def __init__(self) -> None:
        self.nbytes = 0
        self._groups: dict[tuple[int, ...], _Group] = {}
        self._recent: OrderedDict[Entry, None] = OrderedDict()
        self._holders: dict[int, int] = {}
        self._dead: deque[tuple[int, ...]] = deque()
        self._clock = count(1)
        self._last_ghost = 0
        self._lock = threading.Lock()

    def entry(self, owners: Sequence[object], label: Hashable) -> Entry:
        """Find or make the entry for this key."""
        key = tuple(map(id, owners))
        with self._lock:
            if self._dead:  # First, because an id may have been given to a new object.
                self._reap()
            group = self._groups.get(key)
            if group is None:

                def died(_: object) -> None:
                    self._bury(key)

                group = self._groups[key] = _Group([weakref.ref(each, died) for each in owners])
            entry = group.entries.pop(label, None) or self._admit(group, Entry(key, label))
            group.entries[label] = entry
            self._touch(entry)
            return entry

    def fill(self, entry: Entry, value: object) -> None:
        """Keep a value, unless the entry was dropped meanwhile."""
        with self._lock:
            if entry in self._recent:
                entry.value = value

    def charge(self, entry: Entry, parts: Sequence[Any], spared: Entry | None = None) -> None:
        """Say which objects (with ``nbytes``) an entry holds, and evict others to fit the budget.

        An object held by several entries counts once.
        """
        limit = active_memory_limit()
        with self._lock:
            if entry in self._recent:
                self._hold(entry, parts)
                self._touch(entry)
            while self.nbytes > limit and (victim := self._victim(entry, spared)):
                self._evict(victim)
            if self._dead:
                self._reap()

    def forget(self, owners: Iterable[object]) -> None:
        """Drop what depends on any of these objects, although they live on."""
        identities = set(map(id, owners))
        with self._lock:
            self._dead.extend(key for key in self._groups if not identities.isdisjoint(key))
            self._reap()

    def _admit(self, group: _Group, entry: Entry) -> Entry:
        if group.entries or group.ghosts:
            ghost = group.ghosts.pop(hash(entry.label), None)
            if ghost is not None:
                # Entries that come back in their old order are a cycle; in reverse, they suit LRU.
                entry.previous_use = ghost if ghost > self._last_ghost else None
                self._last_ghost = ghost
            if len(group.entries) >= group.capacity:
                if ghost is None:
                    self._evict(next(iter(group.entries.values())))
                else:
                    group.capacity += 1
        self._recent[entry] = None
        return entry

    def _touch(self, entry: Entry) -> None:
        entry.last_use = next(self._clock)
        self._recent.move_to_end(entry)

    def _victim(self, entry: Entry, spared: Entry | None) -> Entry | None:
        oldest = [each for each in islice(self._recent, 3) if each not in (entry, spared)]
        if not oldest:
            return None
        if entry.previous_use is None or oldest[0].last_use < entry.previous_use:
            return oldest[0]
        # Everything here was used since this entry's last turn, so it is part of a long sweep.
        for each in reversed(self._recent):
            if each.group[0] == entry.group[0] and each not in (entry, spared):
                return each
        return oldest[0]

    def _hold(self, entry: Entry, parts: Sequence[Any]) -> None:
        holders = self._holders
        for part in parts:
            held = holders.get(id(part), 0)
            holders[id(part)] = held + 1
            if not held:
                self.nbytes += part.nbytes
        for part in entry.parts:
            held = holders.pop(id(part)) - 1
            if held:
                holders[id(part)] = held
            else:
                self.nbytes -= part.nbytes
        entry.parts = parts

    def _empty(self, entry: Entry) -> None:
        del self._recent[entry]
        self._hold(entry, ())
        entry.value = None

    def _evict(self, entry: Entry) -> None:
        group = self._groups[entry.group]
        del group.entries[entry.label]
        group.ghosts[hash(entry.label)] = entry.last_use
        if len(group.ghosts) > _MOST_GHOSTS:
            del group.ghosts[next(iter(group.ghosts))]
        self._empty(entry)

    def _bury(self, key: tuple[int, ...]) -> None:
        # An object can die at any moment, even while this thread holds the lock.
        self._dead.append(key)
        if self._lock.acquire(blocking=False):
            try:
                self._reap()
            finally:
                self._lock.release()

    def _reap(self) -> None:
        while self._dead:
            group = self._groups.pop(self._dead.popleft(), None)
            if group is not None:
                group.watchers.clear()
                for entry in group.entries.values():
                    self._empty(entry)


CACHE = Cache()
