name: tfstate-fix
description: Installs tfstate-fix, checks your Terraform states with it, and keeps the pull request's comment up to date.

inputs:
  states:
    description: The arguments of `tfstate-fix plan`, separated by spaces, such as `--recursive infra`. Put a name that has spaces in quotes.
    default: .
  plan:
    description: With `false`, the action only installs tfstate-fix.
    default: "true"
  upgrade:
    description: The provider versions to forecast, in a comment of its own. With `auto`, those to which the pull request changes a lock file. Otherwise `false`, or one NAME=VERSION on each line. It needs `terraform` or `tofu`.
    default: auto
  comment:
    description: With `false`, the report goes only to the job's summary.
    default: "true"
  version:
    description: The tag of the release whose binary is used. The default is the tag at which the action is used.
    default: ""
  sha256:
    description: The checksum that the binary must have, in addition to the one that its release lists. It is then never built.
    default: ""
  repository:
    description: The OWNER/NAME that has the release. The default is the action's own repository.
    default: ""
  token:
    description: The token that writes the comment. It needs `pull-requests` write.
    default: ${{ github.token }}
  comment-author:
    description: The login to which that token belongs. Only its comment is updated.
    default: github-actions[bot]

outputs:
  plan:
    description: The file with the saved plan, for `tfstate-fix apply --plan`.
    value: ${{ runner.temp }}/tfstate-fix/plan.json

runs:
  using: composite
  steps:
    - name: Install
      shell: bash
      # In a composite action, the context has the action's own repository and ref only here.
      env:
        REPOSITORY: ${{ inputs.repository || github.action_repository }}
        VERSION: ${{ inputs.version || github.action_ref }}
        SHA256: ${{ inputs.sha256 }}
      run: |
        root=$RUNNER_TEMP/tfstate-fix
        status=3
        if [[ -n $REPOSITORY && $VERSION =~ ^v[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.]+)?$ ]]; then
          status=0
          bash "$GITHUB_ACTION_PATH/scripts/install-release" \
            "$GITHUB_SERVER_URL/$REPOSITORY/releases/download/$VERSION" "$root/bin" "$SHA256" || status=$?
        fi
        # Only a binary that does not exist is replaced by a build. One that fails its check stops the job.
        if [ "$status" = 3 ] && [ -n "$SHA256" ]; then
          echo "::error::The input sha256 pins a binary, and there is none for this version and runner."
          exit 1
        elif [ "$status" = 3 ]; then
          echo "::notice::There is no released binary for this version and runner, so tfstate-fix is built from source."
          rust=$(sed -n 's/^rust-version = "\(.*\)"$/\1/p' "$GITHUB_ACTION_PATH/Cargo.toml")
          rustup run --install "$rust" cargo install --locked --path "$GITHUB_ACTION_PATH" --root "$root"
        elif [ "$status" != 0 ]; then
          exit "$status"
        fi
        echo "$root/bin" >> "$GITHUB_PATH"

    - name: Plan
      if: ${{ inputs.plan == 'true' }}
      shell: bash
      env:
        STATES: ${{ inputs.states }}
        UPGRADE: ${{ inputs.upgrade }}
        GH_TOKEN: ${{ inputs.token }}
        PULL_REQUEST: ${{ github.event.pull_request.number }}
      run: |
        root=$RUNNER_TEMP/tfstate-fix
        rm -f "$root/plan.json" "$root/upgrade.md"
        # Only quotes have a meaning. `eval` would run commands, and `xargs` would drop a Windows path's backslashes.
        arguments=() word='' quote='' text="$STATES "
        for ((at = 0; at < ${#text}; at++)); do
          character=${text:at:1}
          if [ "$character" = "$quote" ]; then
            quote=''
          elif [[ -z $quote && $character == [\"\'] ]]; then
            quote=$character
          elif [[ -n $quote || $character != [[:space:]] ]]; then
            word+=$character
          elif [ -n "$word" ]; then
            arguments+=("$word")
            word=''
          fi
        done
        if [ -n "$quote" ]; then
          echo "::error::A quote in the input states is not closed."
          exit 1
        fi
        if [ "$UPGRADE" = auto ]; then
          UPGRADE=$(bash "$GITHUB_ACTION_PATH/scripts/changed-providers") ||
            echo "::warning::The files of the pull request cannot be read, so no upgrade is forecast."
        fi
        # The programs that fetch a provider have no use for the token.
        unset GH_TOKEN
        upgrades=()
        while read -r line; do
          [[ -z $line || $line == false ]] || upgrades+=("--upgrade=$line")
        done <<< "$UPGRADE"
        status=0
        tfstate-fix plan "${arguments[@]}" --format markdown --out "$root/plan.json" |
          tee "$root/comment.md" >> "$GITHUB_STEP_SUMMARY" || status=$?
        if [ ${#upgrades[@]} != 0 ]; then
          # A forecast refuses the flags that are about patches and their proof.
          set -- "${arguments[@]}"
          while [ $# != 0 ]; do
            case $1 in
              --only | --agree | --plan-json | --schema-json | --plan-arg) shift ;;
              --only=* | --agree=* | --plan-json=* | --schema-json=* | --plan-arg=* | --include-suspected | --verify) ;;
              *) upgrades+=("$1") ;;
            esac
            shift || break
          done
          tfstate-fix plan "${upgrades[@]}" --format markdown |
            tee "$root/upgrade.md" >> "$GITHUB_STEP_SUMMARY" || status=$?
        fi
        exit "$status"

    # Also after a failure, so that the comment never shows the result of an older commit.
    - name: Comment
      if: ${{ !cancelled() && inputs.plan == 'true' && inputs.comment == 'true' && github.event.pull_request.number }}
      shell: bash
      env:
        GH_TOKEN: ${{ inputs.token }}
        AUTHOR: ${{ inputs.comment-author }}
        PULL_REQUEST: ${{ github.event.pull_request.number }}
      run: |
        # Otherwise, on GitHub Enterprise Server, gh would send the token to github.com.
        export GH_HOST=${GITHUB_SERVER_URL#*://} GH_ENTERPRISE_TOKEN=$GH_TOKEN
        mkdir -p "$RUNNER_TEMP/tfstate-fix"
        comment=$RUNNER_TEMP/tfstate-fix/comment.md forecast=$RUNNER_TEMP/tfstate-fix/upgrade.md
        if [ ! -s "$comment" ]; then
          printf '<!-- tfstate-fix -->\n### tfstate-fix: failed; see the log of the job\n' > "$comment"
        fi
        # Puts a file in place of our comment that has the same first line. With `new`, it may add a comment.
        post() {
          ours='.[] | select(.user.login == env.AUTHOR and (.body | startswith(env.MARKER))) | .id'
          id=$(MARKER=$(head -n 1 "$1") gh api --paginate "repos/$GITHUB_REPOSITORY/issues/$PULL_REQUEST/comments" --jq "$ours" | tail -n 1)
          if [ -n "$id" ]; then
            gh api --silent -X PATCH "repos/$GITHUB_REPOSITORY/issues/comments/$id" -F "body=@$1"
          elif [ "$2" = new ]; then
            gh api --silent -X POST "repos/$GITHUB_REPOSITORY/issues/$PULL_REQUEST/comments" -F "body=@$1"
          fi
        }
        post "$comment" new
        if [ -s "$forecast" ]; then
          post "$forecast" new
        elif [ -e "$forecast" ]; then
          printf '<!-- tfstate-fix upgrade -->\n### tfstate-fix: the forecast failed; see the log of the job\n' > "$forecast"
          post "$forecast" new
        else
          printf '<!-- tfstate-fix upgrade -->\n### tfstate-fix: no upgrade is forecast for the last commit\n' > "$forecast"
          post "$forecast" old
        fi
