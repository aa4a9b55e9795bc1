"""The committee pack, the mail and the page of all models, each made from a Result."""
