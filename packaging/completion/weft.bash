# shellcheck shell=bash
# Completion for weft and weft-arbiter. It reads their --help, so it knows each command and flag.

_weft() {
  # Bash's own words are split at each "=".
  local cur words cword
  _init_completion -n = || return
  local program=${words[0]/#\~/$HOME} topic=() index

  if [[ ${program##*/} == weft ]]; then
    if ((cword == 1)) || [[ ${words[1]} == help ]]; then
      mapfile -t COMPREPLY < <(compgen -W "--help --version
        $("$program" --help 2>/dev/null | awk '/^  [a-z]/ { print $1 }')" -- "$cur")
      return
    fi
    topic=("${words[1]}")
  fi

  local help
  help=$("$program" "${topic[@]}" --help 2>/dev/null) || return
  for ((index = 1; index < COMP_CWORD; ++index)); do
    if [[ ${COMP_WORDS[index]} == -- && $help == *' -- '* ]]; then
      _command_offset $((index + 1))
      return
    fi
  done

  local -A choices=([--mode]="auto dedicated lend" [--hold_writes]="auto always never")
  if [[ $cur == --*=* && -n ${choices[${cur%%=*}]:-} && $help == *"${cur%%=*}="* ]]; then
    mapfile -t COMPREPLY < <(compgen -W "${choices[${cur%%=*}]}" -- "${cur#*=}")
    return
  fi
  if [[ $cur == --*=* ]]; then
    [[ $help == *"${cur%%=*}="@(PATH|FILE)* ]] || return
    cur=${cur#*=}
    _filedir
    return
  fi
  if [[ $cur != -* && $help == *' UNIT '* ]]; then
    mapfile -t COMPREPLY < <(systemctl list-unit-files --type=service --no-legend 2>/dev/null |
      PREFIX=$cur awk 'index($1, ENVIRON["PREFIX"]) == 1 { print $1 }')
    return
  fi
  if [[ $help == *" APP [flags]"* && $cur != -* ]]; then
    # The pattern leaves out any name that the shell would expand.
    mapfile -t COMPREPLY < <(compgen -W "$("$program" status --json 2>/dev/null |
      grep -oE '"(name|unit)":"[[:alnum:]@._-]+"' | cut -d '"' -f 4 | sort -u)" -- "$cur")
    return
  fi
  mapfile -t COMPREPLY < <(compgen -W "--help
    $(awk '/^  --/ { sub(/=.*/, "=", $1); print $1 }' <<<"$help")" -- "$cur")
  [[ ${COMPREPLY[0]:-} != *= ]] || compopt -o nospace 2>/dev/null
}

complete -F _weft weft weft-arbiter
