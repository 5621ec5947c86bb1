from archetypes.coaching import planner_executor as coached
from archetypes.parts.plans.replies import Plan, Reply


def plan(scene):
    has_failed = scene.acted or "FAILED: " in str(scene.messages[-1].get("content"))
    return {"steps": [] if has_failed else [scene.action]}


PLAYS = {
    Plan: plan,
    coached.Plan: plan,
    Reply: lambda scene: scene.done,
    coached.Join: lambda scene: scene.done,
}
