"""The ways in which people write a password. In each pattern, the one group is the secret."""

NAME = (
    r"(?:(?<!by)(?<!com)pass|passw(?:or)?d|pass(?:phrase|code)|_pwd?|(?<![a-z])(?:bind|root)?pw"
    r"|secret|token|(?:api|access|auth|secret|private)[_-]?key)"
)
# These often name no secret, so a script that must still run keeps their values.
LOOSE_NAME = rf"(?:{NAME}|pass|_key)"
QUOTED = r""""(?:[^"\\\n]|\\.)+"|'(?:[^'\\\n]|\\.)+'"""

_LEAD = rf"""(?i){NAME}["'\]}}]{{0,2}}[ \t]*"""
# Text that is no variable, option or format. The command may itself be in a string of a script's.
_BARE = r"""[^\s"'`$%{<>|&;()\\-][^\s"'`;)]*"""
_ARGUMENT = rf"""("[^\s"'$][^"\n]*"|'[^\s"'$%{{][^'\n]*'|{_BARE})"""
# On to a later word of the same command, also on a continued line.
_LATER = r"(?:[^\n|;\\]|\\\n?){0,300}?[ \t]"
_NOT_A_PATH = r"""(?!["']?[/~])"""

# Each option that takes a password, with the commands that have it.
_OPTIONS = {
    "-P[ \t]*": "ipmitool|ipmiutil|mosquitto_[ps]ub",
    "-p[ \t]*": r"ipmi(?!tool|util)[\w-]+|bmc-\w+|racadm|ilorest|mongo\w*|\w+ login",
    "-p": r"mysql\w*|mariadb[\w-]*",
    "-w[ \t]*": r"ldap\w+",
    "-a[ \t]+": "redis-cli",
    "-[cAX][ \t]+": r"snmp\w+",
    "-k[ \t]+": "openssl",
    "-password[ \t]+": "influx",
}
_COMMANDS = (
    *(rf"\b(?:{commands})\b{_LATER}{option}{_ARGUMENT}" for option, commands in _OPTIONS.items()),
    rf"\bsshpass[ \t]+-p[ \t]*{_ARGUMENT}",
    rf"(?i)(?<![\w-])--[\w-]{{0,30}}{NAME}(?:=|[ \t](?![ \t])){_NOT_A_PATH}{_ARGUMENT}",
    # A user and a password in one word.
    rf"""\b(?:curl|lftp|smbclient|rpcclient|https?)\b{_LATER}(?:-[a-zA-Z]*[uUa]|--(?:proxy-)?user"""
    rf"""|--auth)[ \t=]*["']?[^\s"':,%]+[:,%]({_BARE})""",
    rf"""\bopenssl\b{_LATER}["']?pass:({_BARE})""",
    rf"\bhtpasswd[ \t]+-\w*b\w*[ \t]+\S+[ \t]+\S+[ \t]+{_ARGUMENT}",
    rf"""\becho[ \t]+["']?[\w.$-]+:({_BARE})["']?[ \t]*\|[ \t]*(?:sudo )?chpasswd\b""",
    rf"\b(?:echo(?: -n)?|printf(?: '%s')?)[ \t]+{_ARGUMENT}[ \t]*\|"
    r"[^\n|]{0,100}(?:\bkinit\b|\bsudo -S|\bpasswd --stdin|--password-stdin)",
    rf"(?:\bkinit\b|\bsudo -S|--password-stdin)[^\n|]{{0,200}}<<<[ \t]*{_ARGUMENT}",
    rf"(?i)\bsetenv[ \t]+\w*{NAME}[ \t]+{_ARGUMENT}",
    r"""assword:? ?["'}]*\s*\{?\s*send[ \t]+(?:-- )?"([^"\\$\n]+)""",
)
_WEB = (
    r"""://[^/\s:@"']*:([^/\s"']+)@""",
    r"""https?://([^/\s:@"']+)@""",
    rf"""(?i)[?&](?:\w*{NAME}|key|sig|signature|auth)=([^\s"'`&$%{{][^\s"'`&]*)""",
    r"""(?i)\bAuthorization["']?[ \t]*[:=][ \t]*["']?(?:\w+ +)?([\w.~+/=-]{8,})""",
    rf"""(?i)["'][\w-]{{0,30}}(?:{NAME}|-key|cookie): *({_BARE})["']""",
    r"(?i)https://(?:hooks\.[\w.-]+/\w+|[\w.-]+/(?:api/)?(?:web)?hook(?:s|b2))/([\w/@=-]{8,})",
    r"/bot(\d+:[\w-]{8,})",
)
_KNOWN_BY_SHAPE = (
    r"\b(eyJ[\w-]{8,}\.[\w-]+\.[\w-]+)",
    r"\bMUNGE:([\w+/=]{16,}):",
    r"\b((?:gh[pousr]_|github_pat_|glpat-|xox[a-z]-|hv[sb]\.)[\w-]{16,}|(?:AKIA|ASIA)[A-Z0-9]{16})",
    r"(?<=\$)((?:[156y]|2[aby]|apr1)\$[\w./=]+\$[\w./$]{16,})",
    r"(?s)-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(.*?)(?:-----END|\Z)",
)
_ANYWHERE = (
    rf"{_LEAD}(?:=>|[=:])[ \t]*({QUOTED})",
    rf"(?i)\bpwd[ \t]*=[ \t]*{_NOT_A_PATH}({QUOTED})",
    rf"(?i);pwd=({_BARE})",
    rf"(?i)\$\{{\w*{NAME}:?[-=]([^\s$}}][^}}\n]*)\}}",
    rf"(?i){NAME}>([^\s<][^<\n]*)</",
    r"""(?:(?i:\bidentified (?:with \w+ )?by)|\bPASSWORD)[ \t(]+('[^\s'"$%][^'\n]*')""",
    rf"(?i)(?:\bauth[ \t]*=[ \t]*|(?:BasicAuth|\.login|bind_s))\([^,()\n]+,[ \t]*({QUOTED})",
    rf"\bDBI->connect\([^,\n]+,[^,\n]+,[ \t]*({QUOTED})",
    r"\blogin[ \t]+\S+[ \t]+password[ \t]+(\S+)",
    *_COMMANDS,
    *_WEB,
    *_KNOWN_BY_SHAPE,
)
_WORD = rf"""{_LEAD}=[ \t]*([^\s"']\S*)"""
# Slurm's `jwt_key` and its like are paths.
_KEY = r"""(?i)_key[ \t]*=[ \t]*("[^"/\n][^"\n]*"|[^\s"'/]\S*)"""
# A line with a name and a value, as in YAML, or with only a space between them, as in ldap.conf.
_LINES = (
    rf"""(?im)^[\w \t#.-]{{0,64}}{NAME}[ \t]*:[ \t]*([^\s"'].*)""",
    rf"""(?im)^[ \t]*[\w.-]{{0,64}}{NAME}[ \t]+((?!"?\$)[^\s=:]\S*)[ \t]*$""",
)
_OF_SITE = (
    *_ANYWHERE,
    _WORD,
    rf"""(?i){LOOSE_NAME}[ \t]*=[ \t]*("[^"]*"|[^\s"]+)""",
    r"://([^/\s]+)@",
)

# By the kind of text.
PATTERNS = {
    # In Lua and Python, an unquoted value is an expression.
    "code": _ANYWHERE,
    "shell": (*_ANYWHERE, rf"""(?i)(?:{NAME}=|\bset \w*{NAME} = )([^\s"'`$;)]+)"""),
    "settings": (
        rf"""(?im)^[\w #.-]{{0,64}}{NAME}[ \t]*=[ \t]*([^\s"'].*)""",
        *_LINES,
        *_ANYWHERE,
        _WORD,
        _KEY,
    ),
    "text": (*_ANYWHERE, _WORD, _KEY),
    "site": (*_LINES, *_OF_SITE),
    "sentence": _OF_SITE,
}
