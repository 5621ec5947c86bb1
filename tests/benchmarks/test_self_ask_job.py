from benchmarks.jobs.self_ask import JOBS, main


def test_it_makes_reacts_calls_and_costs_less_only_with_long_results(capsys):
    main()
    rows = [line.split("|")[2:-1] for line in capsys.readouterr().out.splitlines()[2:]]
    for job, (their_calls, _, calls, _, ratio, supported) in zip(JOBS, rows, strict=True):
        assert int(calls) == int(their_calls) == len(job.rounds) + 1
        assert (float(ratio) < 1) == bool(job.padding)
        checked, links = map(int, supported.split(" of "))
        assert links - checked == bool(job.derived and not job.formula)
