"""What is particular to job_submit.lua and cli_filter.lua."""
