"""What slurmbed tells a person: findings, sections and tables, as text, HTML or JUnit XML."""
