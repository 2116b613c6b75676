#!/usr/bin/env perl
# Tests the SPADS plugin against a stand-in for SPADS. Run it with `prove tests/spads`.

use strict;
use warnings;

use FindBin qw($Bin);
use lib $Bin, "$Bin/../../docs/deploy/spads";

use MusterResults;
use Test::More;

# Each player is "team win loseTime", where a win of 2 means that nobody won.
sub game {
    my (@players) = @_;
    my @entries = { allyTeam => q{}, win => 0, loseTime => q{} };    # The host spectates.
    for (@players) {
        my ( $team, $win, $lasted ) = split;
        push @entries, { allyTeam => $team, win => $win, loseTime => $lasted // q{} };
    }
    return { result => 'gameOver', cheating => 0, players => \@entries };
}

for (
    [ '1',     game( '0 0',    '1 1' ) ],
    [ '0',     game( '0 1',    '0 1 30', '1 0 50', '1 0 60' ) ],
    [ 'draw',  game( '0 2',    '1 2' ) ],
    [ '0+2',   game( '2 1',    '1 0',    '0 1' ) ],
    [ '2,3,0', game( '0 0 20', '1 0 10', '2 1',    '3 0 5', '3 0 30' ) ],
    [ '2,3',   game( '0 0 10', '1 0 10', '2 1',    '3 0 30' ) ],
    [ '2',     game( '0 0',    '1 0 10', '2 1' ) ],
    [ 'none', { %{ game( '0 2', '1 2' ) }, result   => 'undecided' } ],
    [ 'none', { %{ game( '0 1', '1 0' ) }, cheating => 1 } ],
  )
{
    is( MusterResults::outcome( $_->[1] ), $_->[0], "the outcome $_->[0]" );
}

my $plugin = MusterResults->new;
$plugin->onLobbySynchronized;

sub play {
    my ( $match, $game, @named_winners ) = @_;
    SpadsPluginApi::set_engine_pid(1);
    $plugin->onSpringStart;
    SpadsPluginApi::receive( 's.rating.match_started', $match ) if $match;
    SpadsPluginApi::receive( 'SERVER_GAMEOVER', 0, 0, $_ ) for @named_winners;
    $plugin->onGameEnd($game) if $game;
    $plugin->onSpringStop;
    SpadsPluginApi::set_engine_pid(0);
    return;
}

sub has_sent {
    my ( $reports, $name ) = @_;
    return is_deeply( SpadsPluginApi::take_sent(), [ map { "c.rating.report $_" } @{$reports} ], $name );
}

my $win = game( '0 1', '1 0' );
play( undef, $win );
has_sent( [], 'a game that is not rated is not reported' );

play( '7', $win );
play( '8', undef );
has_sent( ['7 0'], 'one report waits for the last' );

SpadsPluginApi::receive( 'NO', "cmd=c.rating.report\tThe server could not store the change; try again later");
SpadsPluginApi::ring_timer();
has_sent( ['7 0'], 'a report that could not be stored is repeated' );

$plugin->onLobbyDisconnected;
SpadsPluginApi::ring_timer();
$plugin->onLobbySynchronized;
has_sent( ['7 0'], 'so is one whose answer was lost' );

SpadsPluginApi::receive( 'OK', 'cmd=STLS');
SpadsPluginApi::receive( 'OK', 'cmd=c.rating.report');
has_sent( ['8 none'], 'a game whose engine crashed does not count' );

SpadsPluginApi::receive( 'NO', "cmd=c.rating.report\tThe result is final");
SpadsPluginApi::ring_timer();
has_sent( [], 'a final refusal ends the attempts' );

play( '9', game( '0 2', '1 2' ), 0, 1 );
has_sent( [], 'engines that name different winners make no draw' );

play( undef, undef );
SpadsPluginApi::receive( 's.rating.match_started', '10' );
SpadsPluginApi::receive( 'OK',                     'cmd=c.rating.report' );
play( '11', $win );
has_sent( [ '10 none', '11 0' ], 'a number that comes after its game is not taken for the next' );

sub allowed {
    my @tries = ( [qw(set ada)], [qw(stop ada)], [qw(status ada)], [qw(stop owner)] );
    return join q{}, map { $plugin->preSpadsCommand( $_->[0], 'battle', $_->[1] ) } @tries;
}

is( allowed(), '1111', 'the players of an ordinary battle may do anything' );
$plugin->preSpadsCommand( 'set', 'pv', 'Coordinator' );
is( allowed(), '0011', 'those of a queue cannot change or stop their match' );
$plugin->onSpringStart;
$plugin->onLeftBattle;
is( allowed(), '0011', 'nor in the game, after leaving its battle' );
$plugin->onSpringStop;
is( allowed(), '1111', 'afterwards the battle is an ordinary one again' );

done_testing;
