mod durability;
mod formulas;
mod ladders;
mod results;
