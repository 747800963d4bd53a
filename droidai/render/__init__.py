"""Shows results to people. It is not called `report`, which is the name of a public function."""
