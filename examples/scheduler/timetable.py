"""A scheduler outside Slurm, which knows only what the job feed tells it.

Users submit with `--hold --time=MINUTES`. The scheduler lays the held jobs out in a timetable,
shortest first, on a fixed number of lanes (licences, say), and releases each when its turn comes.

    slurmbed up
    python timetable.py 2 &    # two lanes; a second argument names the cluster
    slurmbed exec -- sbatch --hold --time=5 --wrap 'sleep 20'
"""

import sys

from slurmbed import Cluster

A_DAY = 24 * 60


class Scheduler:
    def __init__(self, cluster, lanes):
        self.cluster, self.lanes = cluster, lanes
        # Each job that has not ended, by id. A snapshot is a value, so it cannot dangle.
        self.jobs = {}
        # Released, though the feed has yet to say so.
        self.releasing = set()

    def apply(self, events):
        for event in events:
            if event.job is None:
                continue
            if event.after is None or event.after.ended:
                self.jobs.pop(event.id, None)
            else:
                self.jobs[event.id] = event.after
            if event.kind != "updated":
                self.releasing.discard(event.id)

    def timetable(self):
        """Return the minutes from now by which each waiting job starts, soonest first."""
        waiting = [job for job in self.jobs.values() if job.held and job.id not in self.releasing]
        under_way = [job for job in self.jobs.values() if job not in waiting]
        free_at, starts = [0] * self.lanes, {}
        for job in under_way + sorted(waiting, key=minutes):
            lane = free_at.index(min(free_at))
            starts[job.id] = free_at[lane]
            free_at[lane] += minutes(job)
        return {id: start for id, start in starts.items() if self.jobs[id] in waiting}

    def release_due(self):
        for id, start in self.timetable().items():
            # This fails if the job was cancelled a moment ago, and then an event is on its way.
            if (
                start == 0
                and self.cluster.run(["scontrol", "release", id], user="root").returncode == 0
            ):
                self.releasing.add(id)

    def follow(self, feed):
        """Schedule until the feed ends, and yield each event once it is dealt with."""
        for event in feed:
            self.apply([event])
            # One poll can bring many events; decide once they are all in.
            if event == feed.events[-1]:
                self.release_due()
            yield event


def minutes(job):
    return job.time_limit or A_DAY


if __name__ == "__main__":
    with Cluster.attach(*sys.argv[2:3]) as cluster, cluster.watch() as feed:
        scheduler = Scheduler(cluster, lanes=int(sys.argv[1]) if sys.argv[1:] else 1)
        for event in scheduler.follow(feed):
            print(event, scheduler.timetable(), flush=True)
