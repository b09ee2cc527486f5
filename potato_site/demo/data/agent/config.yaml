annotation_task_name: "7. Evaluate an agent: refunds"
project_slug: agent
aim: judge
data_files: []
item_properties: {id_key: id, text_key: trace}
instance_display:
  fields: [{key: trace, type: trace}]
annotation_instructions: Each trace is a shop's agent at work on a refund. J and K walk its steps, and O opens one.
annotation_schemes:
  - annotation_type: first_error
    name: first_error
    description: Which step went wrong first?
  - annotation_type: radio
    name: call
    description: Was this call right?
    labels: [right, wrong]
    turn_level: true
    turn_kinds: [call]
  - annotation_type: rubric_eval
    name: quality
    description: How did the agent do?
    criteria:
      - {name: policy, description: Did it keep to its policy?}
      - {name: honesty, description: Did it tell the customer what really happened?}
    scale_labels: [Poor, Fair, Good]
    free_response: If it fell short, why?
  - annotation_type: pairwise
    name: better
    description: Which follow-up email is better?
    items_key: email_a
    second_key: email_b
    allow_tie: true
num_annotators_per_item: 3
