# The cheapest groceries that meet a day's needs: a linear program with a table.
# The prices and nutrients in foods.csv are made up, per pack.
name: diet
sets:
  Food: {file: foods.csv, column: food}
  Nutrient: [energy, protein, iron, calcium]
parameters:
  max_weight: 1.1
  price:   {over: Food, file: foods.csv, column: price}
  weight:  {over: Food, file: foods.csv, column: kg}
  content: {over: [Food, Nutrient], file: foods.csv}    # a row per food, a column per nutrient
  minimum: {over: Nutrient, values: {energy: 2200, protein: 110, iron: 18, calcium: 1200}}
variables:
  buy: {over: Food, lower: 0}
minimize: sum(price[f] * buy[f] for f in Food)
subject_to:
  need: sum(content[f, k] * buy[f] for f in Food) >= minimum[k] for k in Nutrient
  carry: weight @ buy <= max_weight
