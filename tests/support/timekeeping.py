"""Runs `serve`'s timetable on the project's clock."""

import os

# benchmarks/unattended.py runs the long versions.
IS_LONG = bool(os.environ.get("METRICS_AGENT_TEST_LONG"))


def run_until(project, end, *timetables):
    while (due := min(timetable.next_due() for timetable in timetables)) <= end:
        project.time = max(project.time, due)
        for timetable in timetables:
            timetable.tick()
    project.time = max(project.time, end)


def titles(slack):
    return [post["blocks"][0]["text"]["text"] for post in slack.posts]
