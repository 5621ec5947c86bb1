from archetypes.coaching import planner_executor as coached
from archetypes.planner_executor import Plan, Reply


def plan(scene):
    return {"steps": [] if scene.acted else [scene.action]}


PLAYS = {
    Plan: plan,
    coached.Plan: plan,
    Reply: lambda scene: scene.done,
    coached.Reply: lambda scene: scene.done,
}
