"""`compare`: the one call behind the command line, a YAML file and a notebook."""

from typing import Any

from archetypes.compare.api import settings_file
from archetypes.compare.api.comparison import Comparison
from archetypes.compare.api.job import Job
from archetypes.compare.common.settings import checked
from archetypes.compare.running.plan import Plan


def compare(tasks: Any = None, *, progress: bool = True, **settings: Any) -> Comparison:
    """Run contestants on the same tasks, score them, and recommend one.

    It blocks until done, and also works where an event loop is running, as in a notebook.

    Args:
        tasks: A task file, a list of rows, a data frame, or a YAML file that holds a whole
            comparison. The default is the bundled suite.
        progress: Prints each result as it comes.
        **settings: Those of `archetypes compare`, spelled with `_`: `agents`, `model`,
            `base_url`, `tools`, `docs`, `world`, `read_only`, `repeats`, `scorer`, `judge`,
            `user_model`, `prices`, `budget`, `fail_under`, `recording`, `out` and the rest.
            Models, tools, graphs, the world's factory and the scorer may be objects. They
            override a YAML file's.

    Raises:
        InputError: Something given is wrong. No model has been called.
        ModelError: A model refuses its key or does not exist. What has finished is saved.
        NotRecorded: Offline, a request is not in the recording. What has finished is saved.
        KeyboardInterrupt: After the summary and report of what has finished are written.
    """
    given = {name: value for name, value in settings.items() if value is not None}
    from_file = settings_file.read(tasks) or {"tasks": tasks}
    return Job(Plan(checked(settings_file.overridden(from_file, given))), progress).run()
