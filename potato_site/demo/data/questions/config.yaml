annotation_task_name: "2. A finished study: advice column"
project_slug: questions
aim: corpus
data_files: [items.csv]
item_properties: {id_key: id, text_key: text}
annotation_instructions: Each text is a question sent to an advice column. Choose the desk that should answer it.
annotation_schemes:
  - annotation_type: radio
    name: topic
    description: What is this question about?
    labels: [cooking, gardening, pets, travel]
assignment_strategy: engine
