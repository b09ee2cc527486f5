annotation_task_name: "1. Earn a certificate: days out"
project_slug: outings
aim: corpus
data_files: [items.csv]
item_properties: {id_key: id, text_key: text}
annotation_instructions: |
  Each text is a one-line review of a day out. Press **1** if the visitor liked it, and **2** if they did not.

  The model's answers are hidden from you, so yours are evidence about it. The **Contracts** tab says how many more it needs.
annotation_schemes:
  - annotation_type: radio
    name: sentiment
    description: Is this review positive or negative?
    labels: [positive, negative]
assignment_strategy: engine
