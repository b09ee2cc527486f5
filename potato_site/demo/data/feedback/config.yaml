annotation_task_name: "5. Work solo: app feedback"
project_slug: feedback
aim: solo
data_files: [items.csv]
item_properties: {id_key: id, text_key: text}
annotation_instructions: Each text is a message about an app for walkers. A bug is something broken; an idea asks for something new.
annotation_schemes:
  - annotation_type: radio
    name: kind
    description: Does this message report a bug or suggest an idea?
    labels: [idea, bug]
