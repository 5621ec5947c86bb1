# A rule sees one message, so it cannot keep to the shop's policy.
- when: '\bcancel order (?P<order>\d+)'
  tool: cancel_order
- when: '\border (?P<order>\d+)'
  tool: get_order
