# A canteen's diet, where prices rise with the quantity bought: a quadratic program.
# The figures in wholesale.csv are made up, per pack.
name: diet-bulk
sets:
  Food: {file: wholesale.csv, column: food}
  Nutrient: [energy, protein, iron, calcium]
parameters:
  people: 60
  price:     {over: Food, file: wholesale.csv, column: price}
  surcharge: {over: Food, file: wholesale.csv, column: surcharge}    # what each pack adds to the price
  content:   {over: [Food, Nutrient], file: wholesale.csv}
  minimum:   {over: Nutrient, values: {energy: 2200, protein: 110, iron: 18, calcium: 1200}}
variables:
  buy: {over: Food, lower: 0}
define:
  unit_price[f]: price[f] + surcharge[f] * buy[f] for f in Food
minimize: unit_price @ buy
subject_to:
  need: content.T @ buy >= people * minimum
