# The published run: two tasks of each family, from a seed that no prompt was developed on.
seed: 2027
limit: 16
# Not create_agent: this model writes native tool calls as text, so none of its calls would run.
agents: [reflex, react, planner_executor, self_ask, reflection, deep_research, code_act, direct, retrieve_once]
limits: {seconds: 3600}  # so that a slow machine gets the same scores
recording: results/suite_calls.jsonl
