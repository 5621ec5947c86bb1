collect_ignore = ["tau_bench"]  # its `tasks_test.py` is the test split, and holds no tests
