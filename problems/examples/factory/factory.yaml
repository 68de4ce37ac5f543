# What to make, store and sell in each month: a linear program over time, with two tables.
# The figures in products.csv and orders.csv are made up.
name: factory
sets:
  Product: {file: products.csv, column: product}
  Machine: [saw, lathe, finish]
  Month: 1..months
parameters:
  months: 4
  warehouse: 90
  price:    {over: Product, file: products.csv, column: price}
  storage:  {over: Product, file: products.csv, column: storage}
  hours:    {over: [Product, Machine], file: products.csv}
  demand:   {over: [Product, Month], file: orders.csv, column: demand}
  capacity: {over: Machine, values: {saw: 190, lathe: 180, finish: 215}}
variables:
  make:  {over: [Product, Month], lower: 0}
  sell:  {over: [Product, Month], lower: 0, upper: demand}
  stock: {over: [Product, Month], lower: 0}
maximize: sum(price[p] * sell[p, t] - storage[p] * stock[p, t] for p in Product for t in Month)
subject_to:
  balance: >
    (stock[p, t-1] if t > 1 else 0) + make[p, t] == sell[p, t] + stock[p, t]
    for p in Product for t in Month
  machine: sum(hours[p, m] * make[p, t] for p in Product) <= capacity[m] for m in Machine for t in Month
  space: sum(stock[p, t] for p in Product) <= warehouse for t in Month
