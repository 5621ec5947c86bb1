"""Failed jobs whose cause is found by following one log line to the next."""

from archetypes.compare.suite.questions import ask_name, ask_number
from archetypes.compare.suite.world import Inventor, Problem

# Each kind of incident happens several times, so that searching for "crashed" settles nothing.
_OF_EACH_KIND = 3
_HEALTHY_JOBS = 40


def invent(inventor: Inventor) -> list[Problem]:
    hosts = [name.lower() for name in inventor.names(2 * _OF_EACH_KIND)]
    for job in inventor.numbers(_HEALTHY_JOBS, 7000, 7999):
        inventor.log(f"INFO job {job} finished on host {inventor.random.choice(hosts)}")
    engineers, teams = inventor.names(_OF_EACH_KIND), inventor.names(_OF_EACH_KIND)
    for i in range(_OF_EACH_KIND):
        jobs = inventor.numbers(5, 7000, 7999)
        crashed, stopped, broken, waiting, full = (name.lower() for name in inventor.names(5))
        exit_code, release, error_code = inventor.numbers(3, 100, 999)
        crashed_host, full_host = hosts[2 * i : 2 * i + 2]
        inventor.log(
            f"ERROR service {crashed} crashed on host {crashed_host}",
            f"ERROR job {jobs[0]} failed: service {crashed} is unreachable",
        )
        inventor.log(
            f"ERROR service {stopped} exited with code {exit_code}",
            f"ERROR job {jobs[1]} failed: no reply from service {stopped}",
        )
        inventor.log(
            f"INFO release {release} deployed by {engineers[i]}",
            f"WARN service {broken} has a bad setting since release {release}",
            f"ERROR job {jobs[2]} failed: service {broken} rejected the request",
        )
        inventor.log(
            f"ERROR service {full} cannot write: disk full on host {full_host}",
            f"WARN service {waiting} is blocked by service {full}",
            f"ERROR job {jobs[3]} failed: service {waiting} timed out",
        )
        inventor.log(f"ERROR job {jobs[4]} failed with fault {error_code}")
        inventor.document(f"Fault {error_code}", f"Fault {error_code} is fixed by team {teams[i]}.")
    # The questions are about the last incident of each kind.
    return [
        ask_name(
            f"Job {jobs[0]} failed. According to the logs, which host is to blame?",
            crashed_host,
            hosts,
        ),
        ask_number(
            f"Check the logs: with what code did the service behind the failure of job "
            f"{jobs[1]} exit?",
            exit_code,
        ),
        ask_name(
            f"A release broke job {jobs[2]}. Find out from the logs who deployed it.",
            engineers[-1],
            engineers,
        ),
        ask_name(
            f"Trace the timeout of job {jobs[3]} through the logs. Which host is the root cause?",
            full_host,
            hosts,
        ),
        ask_name(
            f"The logs show a fault in job {jobs[4]}. Which team do the documents say fixes it?",
            teams[-1],
            teams,
        ),
    ]
