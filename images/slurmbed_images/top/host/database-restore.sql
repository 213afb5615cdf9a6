-- See database-copy.
BEGIN NOT ATOMIC
    DECLARE history text DEFAULT
        '_(job|job_env|job_script|step|suspend|resv|event|last_ran|usage_(hour|day|month))_table$|^txn_table$';
    -- slurmctld registers again after each reconfigure. Any other change to a cluster is logged.
    IF EXISTS (
        SELECT 1 FROM txn_table
        WHERE id NOT IN (SELECT id FROM at_boot.txn_table) AND info NOT LIKE 'control\_host=%'
    ) THEN
        SELECT 'changed';
    END IF;
    FOR t IN (SELECT * FROM at_boot.tables WHERE @everything OR name != 'cluster_table') DO
        SET @live = CONCAT('`', t.name, '`');
        SET @rows = CONCAT('SELECT * FROM ', @live), @copy = CONCAT('SELECT * FROM at_boot.', @live);
        SET @differs = FALSE;
        IF t.name NOT RLIKE history THEN
            EXECUTE IMMEDIATE CONCAT('SELECT COUNT(*) > 0 INTO @differs FROM (', IF(
                t.filled,
                CONCAT('(', @rows, ' EXCEPT ', @copy, ') UNION (', @copy, ' EXCEPT ', @rows, ')'),
                @rows
            ), ') AS unmatched');
        END IF;
        IF @everything OR t.name RLIKE history THEN
            EXECUTE IMMEDIATE CONCAT('DELETE FROM ', @live);
            IF t.filled THEN
                EXECUTE IMMEDIATE CONCAT('INSERT INTO ', @live, ' ', @copy);
            END IF;
            IF @differs THEN
                EXECUTE IMMEDIATE CONCAT('ALTER TABLE ', @live, ' AUTO_INCREMENT = 1');
            END IF;
        ELSEIF @differs THEN
            SELECT 'changed';
        END IF;
        -- Before 24.11, slurmctld tells of a short job once more, up to five seconds after its end.
        -- A trigger cannot drop that row, but can make it one that no query finds.
        IF t.name LIKE '%\_job\_table' AND NOT @everything THEN
            EXECUTE IMMEDIATE CONCAT(
                'CREATE OR REPLACE TRIGGER `', t.name, '_reset` BEFORE INSERT ON ', @live, ' FOR EACH ROW',
                ' IF NEW.id_job < ', @first_job, ' AND NEW.time_submit >= ', t.taken, ' THEN',
                ' SET NEW.time_submit = NEW.id_job, NEW.id_job = 0, NEW.id_array_job = 0,',
                ' NEW.het_job_id = 0, NEW.time_eligible = 0, NEW.time_start = 0, NEW.time_end = 1,',
                ' NEW.state = 3; END IF');
        END IF;
    END FOR;
    -- A cluster that was added has tables of its own.
    FOR t IN (
        SELECT table_name AS name FROM information_schema.tables
        WHERE @everything AND table_schema = DATABASE() AND table_name NOT IN (SELECT name FROM at_boot.tables)
    ) DO
        EXECUTE IMMEDIATE CONCAT('DROP TABLE `', t.name, '`');
    END FOR;
    SELECT CONCAT('qos ', name) FROM at_boot.qos_table WHERE NOT deleted;
END //
