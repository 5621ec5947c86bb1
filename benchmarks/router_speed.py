"""How long a router takes to pick, and estimates to work out: python -m benchmarks.router_speed"""

import time
from random import Random

from langchain_core.messages import HumanMessage

from archetypes.hybrids import Router
from archetypes.parts.routing.router import words_of
from benchmarks.equal_contestants import Case, hybrid_recommended


def pick_seconds(letters: str, length: int) -> float:
    """The 99th percentile, for the largest router that a comparison of nine contestants learns."""
    random = Random(0)
    words = ["".join(random.choices(letters, k=6)) for _ in range(5000)]
    weights = {words_of(word)[0]: [random.random() for _ in range(9)] for word in words}
    router, times = Router(list("abcdefghi"), [0] * 9, weights), []
    for _ in range(200):
        messages = [HumanMessage(" ".join(random.choices(words, k=length)))]
        started = time.process_time()
        router(messages)
        times.append(time.process_time() - started)
    return sorted(times)[-2]


if __name__ == "__main__":
    for language, letters in [("Latin", "abcdeilmnorst"), ("Cyrillic", "абвгдеилмнорст")]:
        for length in (15, 2000):
            print(
                f"{1000 * pick_seconds(letters, length):6.2f} ms  a pick, {length} {language} words"
            )
    hybrid_recommended(Case(2, 30), 1)  # pays for the imports
    for tasks in (30, 300, 3000):
        started = time.process_time()
        hybrid_recommended(Case(9, tasks), 1)
        print(
            f"{time.process_time() - started:6.2f} s   to make up and estimate {9 * tasks:,} runs"
        )
