# The published run: three tasks of each family.
limit: 24
# Not create_agent: this model writes native tool calls as text, so none of its calls would run.
agents: [reflex, react, planner_executor, self_ask, reflection, deep_research, direct, retrieve_once]
limits: {seconds: 3600}  # so that a slow machine gets the same scores
