"""Small graphs around the rig, and a simulated hand that can act like a real one."""

import flowhand as fh
from flowhand.modules.hand import Kind, SimulatedHand

HAND, COMMANDER = "Rig.Robot.Hand", "Rig.Commander"
TWO = "cylinder 58,block 80x63"


class Puppet(SimulatedHand):
    """A hand with a real one's troubles, which a test switches on and off."""

    kind = fh.Param(int(Kind.REAL))
    ready = fh.Param(True)
    armings = fh.Param(1)
    powered = fh.Param(True)
    drift = fh.Param(0.0)
    wired = fh.Param(True)

    def tick(self):
        if not self.powered:
            self.bench.physics.power(False)
        super().tick()
        self.KIND[0], self.READY[0], self.ARMINGS[0] = self.kind, self.ready, self.armings
        self.RAW[4] += self.drift * (self.tick_number % 1000)
        self.RAW[3] *= self.wired
        if not self.ready:
            self.RAW[:] = 0  # what must never reach a sample


class Requester(fh.Module):
    """Send the test's requests, one on each tick."""

    requests = ()
    REQUEST = fh.Output(event=True)

    def tick(self):
        if self.tick_number <= len(self.requests):
            self.REQUEST = self.requests[self.tick_number - 1]


def rig(**attributes):
    top = {"name": "Test", "tick_duration": 0.02, "hand": "SimulatedHand", "profile": "lucs", "objects": TWO}
    group = {"name": "Rig", "external": "groups/rig.xml", "repeats": 1, "fresh_repeats": 0}
    return top | {"groups": [group | attributes]}


def launch(graph, puppet=None, **options):
    run = fh.launch(graph, single_process=True, **options)
    if puppet is not None:
        run.swap(HAND, Puppet, **puppet)
    return run


def until(run, condition, limit=2000):
    """Tick until the condition holds or the run ends, and return the samples made meanwhile."""
    samples = []
    for _ in range(limit):
        if condition() or run.finished:
            return samples
        run.step()
        if not run.finished and (sample := run["Rig.Robot.SensoryDriver.SAMPLE"]) is not None:
            samples.append(sample)
    raise AssertionError(f"nothing came of {limit} ticks")


def to_end(run, limit=5000):
    return until(run, lambda: False, limit)


def ticks(run, count):
    last = run.tick + count
    return until(run, lambda: run.tick >= last, count + 1)


def asked(run):
    until(run, lambda: run.question)
    return run.question


def names(samples, key="object"):
    return [str(sample[key]) for sample in samples]
