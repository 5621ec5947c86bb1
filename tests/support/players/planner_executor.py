from archetypes.planner_executor import Join, Plan

PLAYS = {
    Plan: lambda scene: {"steps": [] if "A step failed" in str(scene.messages) else [scene.action]},
    Join: lambda scene: scene.done,
}
