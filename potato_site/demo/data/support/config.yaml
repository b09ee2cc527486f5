annotation_task_name: "6. Monitor a stream: support bot"
project_slug: support
aim: traffic
data_files: []
item_properties: {id_key: id, text_key: text}
annotation_instructions: Each text is a customer's request with a support bot's reply. A good reply deals with what was asked.
annotation_schemes:
  - annotation_type: radio
    name: reply
    description: Does the reply deal with the request?
    labels: [good, bad]
assignment_strategy: engine
