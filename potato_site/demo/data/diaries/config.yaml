annotation_task_name: "4. Compare spans: travel diaries"
project_slug: diaries
aim: team
data_files: [items.csv]
item_properties: {id_key: id, text_key: text}
annotation_instructions: |
  Mark each place, date, amount and product. Leave out articles and prepositions.
  A product that is named after a place, such as a cheese, is a product.
annotation_schemes:
  - annotation_type: span
    name: mentions
    description: Mark the places, dates, amounts and products.
    labels: [place, date, amount, product]
