"""Placing snapshots while the number of steps is still unknown."""

from adjointfem.checkpointing.actions import Action, Discard, Store


class OnlinePlacement:
    """The dynamic checkpointing of Wang, Moin and Iaccarino (2009).

    Each snapshot has a level, and is dispensable once a later one has a higher level. The placement
    is optimal for every n ≤ (s + 1)(s + 2)/2, and for every n = C(s + r, s) beyond.
    """

    def __init__(self) -> None:
        self._steps: list[int] = []
        self._levels: list[int] = []
        self._next_level = 0
        self._rises: list[int] = []  # the positions i ≥ 1 whose successor has a higher level

    def offer(self, step: int, snapshots: int) -> list[Action]:
        """What to do with state ``step``, once a later step is known to exist.

        States are offered in order. ``snapshots`` may shrink from one call to the next.
        """
        actions: list[Action] = []
        while len(self._steps) > snapshots:
            actions.append(self._discard(self._rises[-1] if self._rises else len(self._steps) - 1))
        if len(self._steps) == snapshots:
            if not self._rises:
                self._next_level += 1
                self._note_rise(len(self._steps) - 1)
                return actions
            actions.append(self._discard(self._rises[-1]))
        self._steps.append(step)
        self._levels.append(self._next_level)
        self._next_level = 0
        return [*actions, Store(step)]

    def _discard(self, position: int) -> Discard:
        while self._rises and self._rises[-1] >= position - 1:
            self._rises.pop()
        del self._levels[position]
        self._note_rise(position - 1)
        return Discard(self._steps.pop(position))

    def _note_rise(self, position: int) -> None:
        is_newest = position == len(self._levels) - 1
        following = self._next_level if is_newest else self._levels[position + 1]
        if position and self._levels[position] < following and self._rises[-1:] != [position]:
            self._rises.append(position)
