package SpadsPluginApi;

# Stands in for SPADS: it keeps what the plugin registers and sends.

use strict;
use warnings;

use Exporter qw(import);

our $VERSION = '1.0';

## no critic (ProhibitAutomaticExportation) SPADS exports them so.
our @EXPORT = qw(addLobbyCommandHandler addSpringCommandHandler addTimer answer getLobbyInterface
  getSpadsConf getSpringPid getUserAccessLevel queueLobbyCommand slog);
## use critic

my ( %handlers, $timer, $engine_pid, @sent );

sub addLobbyCommandHandler  { my ($new) = @_; %handlers = ( %handlers, %{$new} ); return }
sub addSpringCommandHandler { my ($new) = @_; return addLobbyCommandHandler($new) }
sub addTimer                { my (@given) = @_; $timer = $given[-1]; return }
sub queueLobbyCommand       { my ($command) = @_; push @sent, "@{$command}"; return }
sub getLobbyInterface       { return { users => {}, battle => { users => { host => {} } } } }
sub getSpadsConf            { return { lobbyLogin => 'host' } }
sub getSpringPid            { return $engine_pid }
sub getUserAccessLevel      { my ($user) = @_; return $user eq 'owner' ? '140' : '10' }
sub answer                  { return }
sub slog                    { return }

sub receive {
    my (@words) = @_;
    return $handlers{ $words[0] }->(@words);
}

sub set_engine_pid { ($engine_pid) = @_; return }
sub ring_timer     { return $timer->() }
sub take_sent      { return [ splice @sent ] }

1;
