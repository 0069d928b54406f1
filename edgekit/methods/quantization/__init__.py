"""int8 that keeps accuracy. It works on the exported graph, so what is trained is what ships."""
