# An answer leads to a later question, or to an outcome.
questions:
  needs:
    text: Does the job need anything that is not in the prompt?
    answers:
      - {text: "No", hint: "Rewriting, classifying, or general knowledge", to: direct}
      - {text: "Yes", hint: "Documents, live data, or an action", to: result}
  result:
    text: What should it produce?
    answers:
      - {text: An answer, hint: Or a routine action, to: calls}
      - {text: A change that must not go wrong, hint: "Payments, deletions, bookings", to: reflection}
      - {text: A report with sources, hint: "Many documents, which may disagree", to: deep_research}
  calls:
    text: How many tool calls does one request take?
    answers:
      - {text: "One, and I can write the rule", hint: Requests come in a few known forms, to: reflex}
      - {text: One search, hint: Requests may be worded in any way, to: retrieve_once}
      - {text: Several, hint: Or it varies, to: order}
  order:
    text: Could you list the calls before you see any result?
    answers:
      - {text: "Yes", hint: "A judgement on each of many items, or parts that the request names", to: planner_executor}
      - {text: "No, but a program could", hint: "Paging, filtering, joining and sums over many records", to: code_act}
      - {text: "No: each lookup needs the last one", hint: "The ship, its captain, the captain's town", to: self_ask}
      - {text: "No: it has to explore", hint: Each result changes what to try, to: react}

# An archetype's `title` and `why` come from its card, unless they are given here.
outcomes:
  direct:
    title: A plain model call will do
    why: With nothing to look up or change, a loop adds only time and tokens.
    code: |
      from langchain.chat_models import init_chat_model

      model = init_chat_model("openai:gpt-4o-mini")
      print(model.invoke("Put it politely: send me the file.").text)
  retrieve_once:
    title: One search and a plain model call will do
    why: If you know which tool to call, the model need not decide it.
    code: |
      from langchain.chat_models import init_chat_model

      from shared_tools.documents import document_search

      search = document_search(["Goods may be returned within 30 days."])
      question = "When can goods be returned?"
      prompt = f"{search.invoke(question)}\n\nQuestion: {question}"
      print(init_chat_model("openai:gpt-4o-mini").invoke(prompt).text)
  reflex:
    code: |
      from archetypes.reflex import Rule, build
      from shared_tools.calculator import calculator

      agent = build(None, [calculator], rules=[Rule(r"is (?P<expression>[\d+*/. -]+)", "calculator")])
      print(agent.invoke({"messages": ["What is 6 * 7?"]})["messages"][-1].text)
  react:
    code: |
      from archetypes.react import build
      from shared_tools.documents import document_search

      search = document_search(["The Dalban's captain is Temur.", "Temur was born in Korvo."])
      agent = build("openai:gpt-4o-mini", [search])
      out = agent.invoke({"messages": ["What is known of the Dalban?"]})
      print(out["messages"][-1].text)
  planner_executor:
    read:
      What it saved on 40 tickets: archetypes/planner_executor.md#cost-and-score
    code: |
      from archetypes.planner_executor import build


      def list_reviews() -> list[dict]:
          """List the new reviews, each with its id and text."""
          return [{"id": 1, "text": "Lovely soup."}, {"id": 2, "text": "Cold, and an hour late."}]


      def flag(id: int) -> str:
          """Flag a review for the manager."""
          return "Flagged."


      agent = build("openai:gpt-4o", [list_reviews, flag], executor_model="openai:gpt-4o-mini")
      out = agent.invoke({"messages": ["Flag each review that is a complaint."]})
      print(out["messages"][-1].text)
  code_act:
    read:
      What it saved on a batch of invoices: archetypes/code_act.md#cost-and-score
    code: |
      from archetypes.code_act import build  # needs the extra `code`


      def list_orders(page: int) -> list[dict]:
          """A page of orders, from 1. It is empty after the last."""
          return [{"id": n, "total": 7 * n} for n in range(1, 101)][page * 25 - 25 : page * 25]


      agent = build("openai:gpt-4o-mini", [list_orders])
      out = agent.invoke({"messages": ["What do the orders over 500 come to?"]})
      print(out["messages"][-1].text)
  self_ask:
    read:
      An audit with every fact checked: archetypes/self_ask.md#cost-and-score
    code: |
      from archetypes.self_ask import build
      from shared_tools.documents import document_search

      search = document_search(["The Dalban's captain is Temur.", "Temur was born in Korvo."])
      agent = build("openai:gpt-4o-mini", [search])
      out = agent.invoke({"messages": ["Where was the Dalban's captain born?"]})
      print(out["messages"][-1].text, out["chain"])
  reflection:
    title: Require approval, and then add reflection
    why: >-
      No model's check makes a payment safe. Put rules that must hold in your tools or middleware, and have a
      person approve each write, which works in any archetype. Reflection adds a model's check before and after.
    read:
      How approval works: guides/context-approval-resume.md#approval
      A whole refund desk: guides/context-approval-resume.md#whole-examples
      What it caught under a refund policy: archetypes/reflection.md#cost-and-score
    code: |
      from langchain_core.tools import tool
      from langgraph.checkpoint.memory import InMemorySaver

      from archetypes.reflection import build


      @tool
      def pay(invoice: str) -> str:
          """Pay an invoice."""
          return f"Paid invoice {invoice}."


      pay.metadata = {"effect": "irreversible"}
      agent = build("openai:gpt-4o-mini", [pay], approve_writes=True, checkpointer=InMemorySaver())
      out = agent.invoke({"messages": ["Pay invoice 1001."]}, {"configurable": {"thread_id": "1"}})
      print(out.get("__interrupt__"))  # nothing is paid until a person approves
  deep_research:
    read:
      A report from 60 documents: archetypes/deep_research.md#cost-and-score
    code: |
      from archetypes.deep_research import build
      from shared_tools.documents import document_tools

      tools = document_tools(["The Dalban's captain is Temur.", "Temur was born in Korvo."])
      agent = build("openai:gpt-4o-mini", tools)
      out = agent.invoke({"messages": ["Write a short report on the Dalban."]})
      print(out["report"])
