# ---- Passwords ----

# mask code|shell|conf: copy text, with REDACTED for each password. In code a bare value is an
# expression, and in a conf a value runs to the end of its line.
mask() { sed -E -f "$work/$1.sed"; }

# quoted LEAD [I], after LEAD [I]: print sed's rules for the text that follows LEAD. A variable stays.
quoted() {
    printf 's#((%s)")[^" $.,)+%s][^"%s]*"#\\1REDACTED"#g%s\n' "$1" "'" "$ends" "${2-}"
    printf "s#((%s)')[^' \$.,)+%%\"][^'%s]*'#\\\\1REDACTED'#g%s\n" "$1" "$ends" "${2-}"
}
after() {
    quoted "$@"
    printf 's#(%s)[^%s][^%s]*#\\1REDACTED#g%s\n' "$1" "$stops\$%{<>|&(=/~-" "$stops" "${2-}"
}

write_masks() {
    name='((\b|[^ym])pass|passw(or)?d|pass(phrase|code)|_pwd?|(\b|_|bind|root)pw|secret|token'
    name=$name'|(api|access|auth|secret|private)[_-]?key)'
    q="\"'" ends='[:cntrl:]' rest='\b[^|;&]*\s'
    stops="$q $ends\`;)\\\\"
    {
        printf '%s\n' ':join' '/\\$/{N;bjoin}' \
            's/(-----BEGIN [A-Z ]*PRIVATE KEY-----).+(-----END)/\1REDACTED\2/' \
            '/-----BEGIN [A-Z ]*PRIVATE KEY-----\s*$/{' ':key' 'n' \
            's#^\s*([[:alnum:]+/=]*|Proc-Type:.*|DEK-Info:.*)\s*$#REDACTED#;tkey' '}' \
            '/^\w*pass\s*=\s*\/\S*munge\S*\s*$/Ib' \
            's/\beyJ[[:alnum:]_.-]{30,}|\b(gh[pousr]_|github_pat_|glpat-|xox.-)[[:alnum:]_-]{16,}/REDACTED/g' \
            's/\bAKIA[A-Z0-9]{16}|\$[156y]\$[[:alnum:]./=]+\$[[:alnum:]./$]{16,}/REDACTED/g' \
            "s/^([^$q]*$name\s*=\s*\")([^\"\$$ends]|[\$][^\"({a-z_])(\\\\.|[^\"\\\\$ends])*\"/\1REDACTED\"/I" \
            "s/^([^$q]*$name\s*=\s*')[^'$ends]+'/\1REDACTED'/I" \
            "s#(://[^/:@$stops]*:)[^/\$$q $ends][^/$q $ends]*@#\1REDACTED@#g" \
            "s#(https?://)[^/:@\$$stops]+@#\1REDACTED@#g" \
            "s#([\$][{]\w*$name:?[-=]|$name>)[^\$}< ][^}<$ends]*#\1REDACTED#gI" \
            "s/(\becho\s+)[^\$|]+([|][^|]*(kinit|chpasswd|-stdin|sudo -S))/\1REDACTED \2/g"
        quoted "${name}[]$q}]*\s*(=>|[=:])\s*|\bpwd = |\bidentified by |\bPASSWORD " I
        quoted "(\bauth\s*=\s*|\.login|BasicAuth|connect\([^,]+,[^(]*|bind_s)\(?[^,()]+,\s*"
        after "--[a-z-]*${name}[= ]|\b(setenv|set) \w*$name (= )?|\bopenssl${rest}pass:|;pwd=" I
        after "[?&](\w*$name|key|sig|signature|auth)=|://\S*(hooks\.[^/]+/\w+/|hook[sb2]*/|/bot[0-9]+:)" I
        after "Authorization[$q]?\s*[:=]\s*[$q]?\w+ |[$q][a-z-]*($name|-key): " I
        after "\b(ipmitool|ipmiutil)$rest-P\s*|\b(mysql\w*|mariadb)$rest-p|\bsshpass\s+-p\s*"
        after "\b(ipmi(power|console|-\w+)|bmc-\w+|racadm|\w+ login)$rest-p\s*|\bkinit$rest<<<\s*"
        after "\bldap\w+$rest-w\s*|\bsnmp\w+$rest-[cAX]\s+|\bredis-cli$rest-a\s+|\bhtpasswd -b \S+ \S+ "
        after "\b(curl|lftp|smbclient)$rest(-[a-zA-Z]*[uU]|--user)[ =]*[$q]?[^ :,%]+[:,%]|assword:.*send "
    } >"$work/code.sed"
    # A slash before the name makes it a TRES, such as license/token. A mark protects a count or a flag.
    printf '%s\n' 's/=(([0-9]{1,3}|true|false|yes|no)([;[:space:]]|$))/=\x01\1/g' \
        "s#((^|[^/a-z0-9_.-])[a-z0-9_.-]*$name=)[^$q $ends\`\$(=][^$q $ends]*#\1REDACTED#gI" \
        's/=\x01/=/g' | cat "$work/code.sed" - >"$work/shell.sed"
    printf '%s\n' "s/^([a-z0-9_#[:blank:].-]*$name\s*[=:]\s*)[^[:space:]][^\r]*/\1REDACTED/I" \
        "s/^(\s*[a-z0-9_.-]*$name\s+|.*\blogin \S+ password )[^[:space:]=:]+\s*\$/\1REDACTED/I" \
        "s#(_key\s*=\s*)[^[:space:]/$q]\S*#\1REDACTED#gI" | cat "$work/shell.sed" - >"$work/conf.sed"
}
