"""The patterns that find a password in a file that anyone may read."""

import pytest

from slurmbed.base.secrets import Censor, redact

SECRET = "swordfish"
SHELL = """
ipmitool -I lanplus -H "$1-bmc" -U admin -P swordfish chassis power on
ipmitool -H bmc \\~    -U admin -P 'swordfish' sel list
ipmipower -h n[1-4] -u admin -p swordfish --on
racadm -r bmc -u root -p swordfish serveraction powerup
sshpass -p swordfish ssh switch reload
mysql -uslurm -pswordfish -e "select 1"
mysqldump -u slurm -p'swordfish' slurm_acct_db
mysql --password=swordfish
wget --http-password "swordfish" https://example.org/
vault-tool --token swordfish
ldapsearch -D cn=admin -w swordfish
redis-cli -h cache -a swordfish ping
snmpset -v2c -c swordfish pdu 1.3.6.1 i 1
smbclient //files/share -U admin%swordfish
docker login -u robot -p swordfish registry.example.org
echo swordfish | docker login -u robot --password-stdin
echo "swordfish" | kinit admin
kinit admin <<< swordfish
echo 'root:swordfish' | chpasswd
htpasswd -b users admin swordfish
openssl enc -d -pass pass:swordfish -in keys
lftp -u admin,swordfish files.example.org
curl -u admin:swordfish https://example.org/
curl -sku 'admin:swordfish' https://example.org/
curl --user=admin:swordfish https://example.org/
curl -H "X-Api-Key: swordfish" https://example.org/
curl -H 'PRIVATE-TOKEN: swordfish' https://example.org/
curl -H "Authorization: Splunk swordfish" https://example.org/
curl "https://example.org/api?user=a&access_token=swordfish&x=1"
curl "https://example.org/api?key=swordfish"
curl -d text=down https://hooks.example.org/services/T0/B0/swordfish
curl https://chat.example.org/hooks/swordfish
curl https://api.example.org/bot1234:swordfish/sendMessage
git clone https://robot:swordfish@example.org/site.git
mysql -e "CREATE USER slurm IDENTIFIED BY 'swordfish'"
psql -c "ALTER ROLE slurm PASSWORD 'swordfish'"
isql "DSN=db;UID=slurm;PWD=swordfish;"
PW=swordfish
export PGPASSWORD=swordfish
BINDPW='swordfish'
: "${BMC_PASSWORD:-swordfish}"
setenv BMC_PASSWORD swordfish
set password = swordfish
expect "assword:" { send "swordfish\\r" }
GH=ghp_swordfish0123456789abcdef
usermod -p '$6$salt$swordfish0123456789abcdef' root
"""
CODE = """
os.execute("ipmitool -U admin -P swordfish power on")
requests.get(url, auth=("admin", "swordfish"))
headers = {"Authorization": "Bearer swordfish"}
smtp.login("admin", "swordfish")
local pwd = "swordfish"
my %db = (password => 'swordfish');
DBI->connect($dsn, "slurm", "swordfish");
"""
SETTINGS = """
password: swordfish
  - bmc_pass: swordfish
bindpw swordfish
requirepass swordfish
machine example.org login admin password swordfish
<password>swordfish</password>
"""
HARMLESS = """
ipmitool -U "$USER" -P "$BMC_PASSWORD" power on
ipmitool -f /etc/bmc -p 623 power on; grep -P pattern file
mysql -p -P 3306 --password-file /etc/db --password="$password"
mysqladmin ping | mkdir -pv backup
sshpass -f /etc/switch ssh -p 2222 switch
curl -u "$user:$pass" -H "X-Api-Key: $key" "https://example.org/?token=$token"
curl -H "Authorization: Bearer $token" -H "Accept: text/plain" https://example.org:8080/a
os.execute("ipmitool -P '" .. secret .. "' -P " .. secret .. " -P %s")
tool --token /etc/token --no-password --verbose
OLD=$PWD pwd="/tmp" getent passwd "$SLURM_JOB_USER"
echo "$password" | kinit admin
"""


def cases(name, lines):
    return [(name, line.replace("~", "\n")) for line in lines.strip("\n").split("\n")]


@pytest.mark.parametrize(
    ("name", "text"), [*cases("a.sh", SHELL), *cases("a.lua", CODE), *cases("a.cfg", SETTINGS)]
)
def test_a_password_is_masked_in_a_bundle_and_in_a_diff(name, text):
    assert SECRET in text
    assert SECRET not in Censor({}, []).file(name, text.encode()).decode()
    assert SECRET not in redact(text)


@pytest.mark.parametrize(("name", "text"), cases("a.sh", HARMLESS))
def test_a_script_without_one_stays_as_it_is(name, text):
    assert Censor({}, []).file(name, text.encode()).decode() == text
