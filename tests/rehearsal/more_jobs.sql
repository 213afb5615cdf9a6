-- Copies each job that has ended, with its steps, until there are @wanted jobs.
SET @jobs = (SELECT count(*) FROM c_job_table), @shift = 0;
CREATE TEMPORARY TABLE jobs SELECT * FROM c_job_table WHERE time_end > 0 AND id_array_job = 0 AND het_job_id = 0;
CREATE TEMPORARY TABLE steps SELECT * FROM c_step_table WHERE job_db_inx IN (SELECT job_db_inx FROM jobs);
SET @each = (SELECT count(*) FROM jobs), @span = (SELECT max(id_job) FROM c_job_table);
UPDATE jobs SET id_job = id_job + 1000;
DELIMITER ;;
WHILE @jobs < @wanted DO
    UPDATE jobs SET job_db_inx = job_db_inx - (1 << 30), id_job = id_job + @span,
        time_submit = time_submit - 600, time_eligible = time_eligible - 600,
        time_start = time_start - 600, time_end = time_end - 600;
    UPDATE steps SET job_db_inx = job_db_inx - (1 << 30),
        time_start = time_start - 600, time_end = time_end - 600;
    INSERT INTO c_job_table SELECT * FROM jobs;
    INSERT INTO c_step_table SELECT * FROM steps;
    SET @jobs = @jobs + @each;
END WHILE;;
