// verdict: deny
// technique: T1485
// example: Bash terraform destroy
MATCH (c:Call)-[:RUNS]->(p:Program {name: "terraform"})
RETURN c
