annotation_task_name: "3. Align a judge: support replies"
project_slug: replies
aim: judge
data_files: [items.csv]
item_properties: {id_key: id, text_key: text}
annotation_instructions: |
  Each text is a shop's reply to a customer. Judge how it treats the customer, not whether the news is good.
  Sarcasm is rude, whatever words it uses.
annotation_schemes:
  - annotation_type: radio
    name: tone
    description: Is this reply to a customer polite or rude?
    labels: [polite, rude]
