"""The clock, the beds and the queue, and how one who knew everything would run them."""

from bisect import bisect, insort

from medtriage_env.tasks.shift.arrivals import HORIZON, Arrival, collapsed
from medtriage_env.tasks.shift.types import LONGEST_WAIT, MINUTES, SHIFT, SHORTEST_WAIT

FORESIGHT = 180
"""The planner ranks patients by the harm of this many more minutes, for a minute of bed."""
IDLE_BED = 4
"""The harm that the planner charges for each minute that it keeps a bed empty."""


class Room:
    def __init__(self, arrivals: list[Arrival], beds: list[int]) -> None:
        self.arrivals, self.now = arrivals, 0
        self.free_at = sorted(beds)
        self.waiting: dict[int, Arrival] = {}
        self.bedded_at: dict[int, int] = {}
        self.alarms = [
            (phase.start, each)
            for each in arrivals
            for phase in each.phases[1:]
            if collapsed(phase.patient)
        ]
        self._came = 0
        self.run(0)

    @property
    def free_beds(self) -> int:
        return bisect(self.free_at, self.now)

    def run(self, minutes: int) -> tuple[list[Arrival], list[Arrival]]:
        """Let time pass. Gives those who came and those who left."""
        self.now = now = min(self.now + minutes, SHIFT)
        arrivals, waiting, first = self.arrivals, self.waiting, self._came
        left = [each for each in waiting.values() if each.leaves <= now]
        for each in left:
            del waiting[each.number]
        while self._came < len(arrivals) and arrivals[self._came].minute <= now:
            waiting[self._came + 1] = arrivals[self._came]
            self._came += 1
        return arrivals[first : self._came], left

    def give_bed(self, arrival: Arrival) -> None:
        del self.waiting[arrival.number], self.free_at[0]
        self.bedded_at[arrival.number] = self.now
        insort(self.free_at, self.now + arrival.stay)

    def lull(self) -> int:
        """The minutes until someone comes or collapses, or a bed comes free."""
        now, free = self.now, self.free_beds
        ends = [
            now + LONGEST_WAIT,
            *self.free_at[free : free + 1],
            *[each.minute for each in self.arrivals[self._came : self._came + 1]],
            *[at for at, each in self.alarms if at > now and each.number in self.waiting],
        ]
        return max(SHORTEST_WAIT, min(ends) - now)

    def harm(self) -> float:
        """The shift's harm, if nobody else gets a bed."""
        return sum([each.harm(self.bedded_at.get(each.number, HORIZON)) for each in self.arrivals])

    def best_for_bed(self) -> Arrival | None:
        """Whom the planner beds now. It keeps the last bed for someone worse who is on the way."""
        now, free = self.now, self.free_beds
        if not free or not self.waiting:
            return None

        def need(each: Arrival) -> float:
            return each.harm(now + FORESIGHT, now) / each.stay

        best = max(self.waiting.values(), key=need)
        next_bed = min([now + best.stay, *self.free_at[1:2]])
        delay = best.harm(next_bed, now)
        for coming in self.arrivals[self._came :]:
            if coming.minute >= next_bed:
                break
            if coming.harm(next_bed) > delay + (coming.minute - now) * IDLE_BED:
                return None
        return best

    def play_out(self) -> None:
        """Run the rest of the shift as the planner would."""
        while self.now < SHIFT:
            if best := self.best_for_bed():
                self.give_bed(best)
            self.run(MINUTES["bed"] if best else self.lull())
