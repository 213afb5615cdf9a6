-- The database at_boot lists Slurm's tables, and has a copy of each that holds rows.
BEGIN NOT ATOMIC
    CREATE OR REPLACE DATABASE at_boot;
    CREATE TABLE at_boot.tables (name varchar(64), filled bool, taken bigint);
    FOR t IN (SELECT table_name AS name FROM information_schema.tables WHERE table_schema = DATABASE()) DO
        EXECUTE IMMEDIATE CONCAT('SELECT EXISTS (SELECT 1 FROM `', t.name, '`) INTO @filled');
        INSERT INTO at_boot.tables VALUES (t.name, @filled, UNIX_TIMESTAMP());
        IF @filled THEN
            EXECUTE IMMEDIATE CONCAT('CREATE TABLE at_boot.`', t.name, '` AS SELECT * FROM `', t.name, '`');
        END IF;
    END FOR;
END //
