"""How far people agree with each other, or a judge with people, on labels and on spans."""
